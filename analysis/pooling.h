#pragma once

#include "base/lazy_list.h"
#include "storage/results.h"

namespace nightbench {

// Decides which results measured the same thing, and so may be pooled into one median. For the terms series,
// folder and environment, see docs/results.md#pooling.

using Rows = LazyList<ResultRow>;

enum class Pooling {
  by_all_that_is_recorded,  // series, commit, folder and environment must all agree
  by_series_and_commit,     // as the tables in bundles of version 1 were made
};

// Groups the results that may be pooled into one median, each group oldest first. Skips superseded results.
std::vector<Rows> group_results(const Rows& results, Pooling pooling = Pooling::by_all_that_is_recorded);

// For rows that are about to be read several times: the same in memory, unless they are many.
inline Rows at_hand(const Rows& rows) { return rows.size() <= 1000 ? rows.loaded() : rows; }

bool was_called_off(const ResultRow& row);  // whether the job ended `skipped` or `cancelled`

// Whether two results of the user's own code could be of the same benchmark, judging by repository and
// folder. A result from an older release has no folder, and is judged by the folder of its sweep.
bool may_share_folder(const ResultRow& a, const ResultRow& b);

}  // namespace nightbench
