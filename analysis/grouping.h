#pragma once

// Ways to arrange a query's points. None of them pools results that summarize_points keeps apart.

#include <optional>
#include <string>
#include <vector>

#include "analysis/filter.h"
#include "analysis/ratio.h"

namespace nightbench {

struct PointGroup {
  std::vector<std::optional<Value>> values;  // of the fields that it was grouped by
  std::vector<PointSummary> points;
};

// Ordered by their values. A point whose trials differ in a field, as they may in `machine`, is split.
std::vector<PointGroup> group_points(std::vector<ResultRow> results, const std::vector<FieldReader>& fields);

struct Best {
  size_t point = 0;
  std::optional<size_t> runner_up;
  std::optional<Ratio> lead;  // over the runner-up
};

// For each hardware class, among the points that have the metric.
std::vector<Best> best_points(const std::vector<PointSummary>& points, const std::string& metric,
                              Better better);

// Absent values come last.
bool field_less(const std::string& name, const std::optional<Value>& a, const std::optional<Value>& b);

}  // namespace nightbench
