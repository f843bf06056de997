#pragma once

#include "storage/results.h"

namespace nightbench {

// Which results measured the same thing. See docs/results.md.

enum class Pooling {
  by_all_that_is_recorded,
  by_series_and_commit,  // as the tables in bundles of version 1 were made
};

// The results that may share a figure, each group oldest first. Superseded ones are left out.
std::vector<std::vector<ResultRow>> group_results(std::vector<ResultRow> results,
                                                  Pooling pooling = Pooling::by_all_that_is_recorded);

bool was_called_off(const ResultRow& row);

// Whether two results of the user's own code may be of one benchmark, going by where they ran. A record from
// before folders were noted goes by the folder of its sweep.
bool may_share_folder(const ResultRow& a, const ResultRow& b);

}  // namespace nightbench
