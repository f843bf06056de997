#pragma once

#include "analysis/compare.h"
#include "formats/table.h"

namespace nightbench {

// Both have a row for each of the comparison's. `gate` is null if there is none.
Table comparison_for_people(const Comparison& comparison, double margin, const Gate* gate);
Table comparison_for_programs(const Comparison& comparison, double margin, const Gate* gate);
// How to read the table, its warnings, and the points that have no partner.
std::vector<std::string> comparison_notes(const Comparison& comparison);

}  // namespace nightbench
