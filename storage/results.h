#pragma once

// Reading results.

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/expressions/bounds.h"
#include "core/result.h"
#include "core/traits.h"
#include "storage/sqlite.h"

namespace nightbench {

struct MetricMedian {
  std::string unit;
  double median = 0;
};

// A row of the `results` view, with one number for each metric. It is what filters and summaries work on.
struct ResultRow {
  Params columns;  // by name, without those that are NULL; `flags` is a list
  Params params;
  Params hardware;       // what is known of it
  int64_t position = 0;  // in the order they were stored
  std::map<std::string, MetricMedian> metrics;
  bool superseded = false;
  Traits traits;
  std::string sweep_folder;  // where the user's own code was submitted from, if the database has its sweep

  // Whether it ran a command or an `entry`.
  bool is_of_own_code() const;
  // Its parameters, as identifying_params() has them, and of those only the ones that were chosen.
  Params identity() const;
  Params chosen() const { return chosen_params(identity(), text("source")); }
  std::optional<Better> better(const std::string& metric) const;

  // Empty for NULL.
  std::string text(std::string_view column) const;
};

// In the order they were stored: all that are within the bounds, and perhaps others. storage/blocks.h says
// what their fields are. Call it in a transaction.
void for_each_result(Sqlite& database, const Bounds& bounds, const std::function<void(ResultRow&&)>& visit);

// The same from the newest down, starting below the position `before`, until `visit` declines one or
// `most_blocks` have been read. Returns the `before` that goes on from there, or nothing at the end.
std::optional<int64_t> for_each_newest(Sqlite& database, const Bounds& bounds, int64_t before,
                                       size_t most_blocks, const std::function<bool(ResultRow&&)>& visit);

// Without reading the whole record. It has no values if the result has none.
Samples stored_samples(Sqlite& database, const ResultRow& row, const std::string& metric);
StoredResult stored_result(Sqlite& database, const ResultRow& row);
Result whole_result(Sqlite& database, const ResultRow& row);

// Those whose own hash, or a shard's, starts with these hex digits.
std::vector<std::string> find_checkpoints(Sqlite& database, const std::string& prefix);
std::vector<ResultRow> results_of_checkpoint(Sqlite& database, const std::string& sha256);
// Each hash that a `model` value has stood for, with the oldest of its results.
std::map<std::string, ResultId> checkpoints_named(Sqlite& database, const std::string& model);

// The columns of the `results` view.
std::vector<std::string> result_columns(Sqlite& database);
// The names that results hold beyond the fixed ones, for checking a filter.
std::vector<std::string> stored_metric_names(Sqlite& database);

// By the first digits of a result's or a job's id, or "last". Throws an input error if several match.
std::optional<StoredResult> find_result(Sqlite& database, const std::string& id);
// The same, but it throws if there is none.
StoredResult require_result(Sqlite& database, const std::string& id);

}  // namespace nightbench
