#pragma once

#include "storage/results.h"

namespace nightbench {

// Which results measured the same thing. See docs/results.md.

enum class Pooling {
  by_all_that_is_recorded,
  by_series_and_commit,  // as the tables in bundles of version 1 were made
};

// Groups the results that may be pooled into one median, each group oldest first. Skips superseded results.
std::vector<std::vector<ResultRow>> group_results(std::vector<ResultRow> results,
                                                  Pooling pooling = Pooling::by_all_that_is_recorded);

bool was_called_off(const ResultRow& row);

// Whether two results of the user's own code could be of the same benchmark, judging by repository and
// folder. An older record, which has no folder of its own, is judged by the folder of its sweep.
bool may_share_folder(const ResultRow& a, const ResultRow& b);

}  // namespace nightbench
