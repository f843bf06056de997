#pragma once

#include "core/result.h"

namespace nightbench {

// What analysis needs of a record beyond its columns and medians, small enough to read with every row.
struct Traits {
  bool has_setup = false;
  std::optional<std::string> folder;
  std::optional<std::string> repository;
  // Everything that can differ between results of one series and commit, such as "library torch" or "variable
  // OMP_NUM_THREADS".
  std::map<std::string, std::string> environment;
  std::set<std::string> reported;
  std::vector<std::map<std::string, double>> discarded;  // each discarded run's medians, if it ended ok
  std::map<std::string, Better> better;
  NIGHTBENCH_FIELDS(has_setup, folder, repository, environment, reported, discarded, better)
};

// Traits are stored, and `verify` compares them with the records, so a change here needs a migration.
Traits traits_of(const Result& result);

}  // namespace nightbench
