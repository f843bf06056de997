#pragma once

#include "analysis/compare.h"
#include "formats/table.h"

namespace nightbench {

// A row for each of the comparison's. `gate` is null if there is none.
Table comparison_for_people(const Comparison& comparison, double margin, const Gate* gate);
// The same for its rows from `first` up to `end`, with Comparison::verdicts().
Table comparison_for_programs(const Comparison& comparison, const std::vector<Verdict>& verdicts,
                              const Gate* gate, size_t first, size_t end);

// How to read the table, its warnings, and the points that have no partner.
std::vector<std::string> comparison_notes(const Comparison& comparison);

}  // namespace nightbench
