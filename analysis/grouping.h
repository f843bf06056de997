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
  Points points;
};

// Returns groups ordered by value. A point whose trials differ in a field, such as `machine`, is split.
std::vector<PointGroup> group_points(const Rows& results, const std::vector<FieldReader>& fields);

// The point with the best median. It counts as the winner only if `doubt` is empty.
struct Best {
  size_t point = 0;
  std::optional<size_t> runner_up;
  std::optional<Ratio> lead;           // over the runner-up
  std::optional<std::string> doubt{};  // why it is not the winner: "4 of its 6 trials failed"
};

// Returns the best point of each hardware class, among those that have the metric. `contests` is how many
// sets of points the caller ranks together; the chance of a wrong winner in any of them is under 5%.
std::vector<Best> best_points(const Points& points, const std::string& metric, Better better,
                              size_t contests = 1);

// Such a field is ordered by `commit_number`, and never by its hash.
inline bool names_commit(const std::string& field) { return is_any_of(field, "commit", "code_commit"); }

// Absent values come last.
bool field_less(const std::string& name, const std::optional<Value>& a, const std::optional<Value>& b);

}  // namespace nightbench
