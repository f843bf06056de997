#pragma once

// The charts of a set of points. Each function gives nothing where its picture has nothing to show.

#include "storage/sqlite.h"
#include "web/axes.h"

namespace nightbench {

// Draws lines if there is a numeric axis, and otherwise bars.
Html metric_chart(const PointAxes& axes, const std::string& metric);
// Drawn only where exactly two axes vary.
Html heat_map(const PointAxes& axes, const std::string& metric);

// The frontier of the metric against each of quality, memory, energy and latency, where there is a trade-off.
Html trade_off_charts(const PointAxes& axes, const std::string& metric);

// Whether the charts by refinement policy (docs/engines.md#adaptive-compute) already show this metric.
bool is_charted_by_policy(const PointAxes& axes, const std::string& metric);
// The sections for cold starts, token positions, policies, and the share of the hardware's limits.
Html experiment_charts(Sqlite& database, const PointAxes& axes);

}  // namespace nightbench
