#pragma once

#include "storage/sqlite.h"
#include "web/axes.h"
#include "web/html.h"

namespace nightbench {

// The sections for points of `engine: server`: throughput against latency, and percentiles. Nothing for
// others.
Html serving_charts(Sqlite& database, const PointAxes& axes);
// When each of a trial's requests waited for its first token, and when it got the rest.
Html request_timeline(const std::vector<RequestRow>& requests);

}  // namespace nightbench
