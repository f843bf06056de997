#pragma once

#include <span>
#include <string>
#include <vector>

#include "storage/results.h"

namespace nightbench {

// Percentiles such as ttft.p99 are not stored, but worked out from a result's samples when someone names
// them. This adds those among `names` to the rows' metrics. Another tool's own figure of the same name
// stands.
void add_percentiles(Sqlite& database, std::span<ResultRow> rows, const std::vector<std::string>& names);

}  // namespace nightbench
