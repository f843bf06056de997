#pragma once

#include <map>
#include <string>
#include <vector>

#include "sweeps/definition.h"

namespace nightbench {

inline bool is_commit_range(std::string_view revision) {
  return revision.find("..") != std::string_view::npos;
}

// Replaces each A..B with its commits from `ranges`, so that a `commit` under params becomes an axis.
void expand_commit_ranges(SweepDefinition& sweep,
                          const std::map<std::string, std::vector<std::string>>& ranges);

// Reads a submission's sweep again, with its commit ranges expanded.
SweepDefinition definition_of(const Submission& submission);

}  // namespace nightbench
