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

// The point with the best figure, which is the winner only if there is no doubt.
struct Best {
  size_t point = 0;
  std::optional<size_t> runner_up;
  std::optional<Ratio> lead;           // over the runner-up
  std::optional<std::string> doubt{};  // "4 of its 6 trials failed"
};

// For each hardware class, among the points that have the metric. `contests` is for how many sets of points
// this is asked at once; the chance of a wrong winner in any of them is under 5%.
std::vector<Best> best_points(const std::vector<PointSummary>& points, const std::string& metric,
                              Better better, size_t contests = 1);

// Absent values come last.
bool field_less(const std::string& name, const std::optional<Value>& a, const std::optional<Value>& b);

}  // namespace nightbench
