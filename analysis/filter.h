#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "analysis/pooling.h"
#include "base/expressions/expression.h"
#include "storage/results.h"

namespace nightbench {

// The most results that are summarised automatically, for a page or at the end of a sweep. Each takes some
// tens of kilobytes of memory meanwhile.
inline constexpr size_t kMostResultsAtOnce = 10'000;

struct Slice {
  std::vector<ResultRow> rows;  // newest first
  std::optional<int64_t> next;  // the next page's `before`; empty if no more results can match
};

// Whether a condition on a metric tests the point's median or each result's own. Selecting trials by their
// own values would bias the point's median.
enum class Judging { whole_points, single_results };

// An expression over results' columns, parameters, hardware and metrics. An empty filter matches everything.
// Only one that names `retracted` can match a retracted result.
class Filter {
 public:
  // Throws an input error for bad syntax, or a name that no result in the database has. It keeps `database`.
  Filter(Sqlite& database, const std::string& text, Judging judging = Judging::whole_points);

  // Tests one result. Conditions on metrics use its own values, whatever the Judging.
  bool holds(const ResultRow& row) const;
  // for_each() and select() go oldest first, and need a transaction. `sweep` limits them to its results.
  void for_each(Sqlite& database, const std::function<void(ResultRow&&)>& visit,
                const SweepId& sweep = {}) const;
  std::vector<ResultRow> select(Sqlite& database, const SweepId& sweep = {}) const;
  // Returns up to `most` matches at positions below `before`. The work is bounded by `most`, not by the
  // database's size, so if matches are rare it may return fewer and a `next`. It needs a transaction.
  Slice newest(Sqlite& database, size_t most, const SweepId& sweep = {}, int64_t before = INT64_MAX) const;
  std::set<std::string> names() const { return expression_ ? expression_->names() : std::set<std::string>{}; }

 private:
  struct Selection {
    Bounds bounds;
    std::function<bool(const ResultRow&)> holds;
  };
  Selection selection_in(Sqlite& database, const SweepId& sweep) const;
  Bounds near_matching_points(Sqlite& database, const Bounds& within) const;

  Sqlite* database_;
  std::vector<std::string> percentiles_;  // among its names
  std::optional<Expression> expression_;
  bool sees_retracted_ = false;
  Bounds bounds_;                        // on the fields of storage/blocks.h
  std::set<std::string> point_metrics_;  // the names that are judged by point
};

// Parses the filter and returns its matches, oldest first, within one transaction.
std::vector<ResultRow> select_results(Sqlite& database, const std::string& filter, const SweepId& sweep = {},
                                      Judging judging = Judging::whole_points);
// Like select_results(), for any number of results: they stay out of memory. Each gets those of `metrics`
// that are percentiles, as from add_percentiles().
Rows spill_results(Sqlite& database, const std::string& filter, const std::vector<std::string>& metrics = {},
                   Judging judging = Judging::whole_points);

// Quotes text for use as a value in a filter.
std::string quoted_for_filter(const std::string& text);

// Reads one field of a result: any that a filter may name, or `hardware` for the hardware class.
class FieldReader {
 public:
  // Throws an input error, with a suggestion, for an unknown name.
  FieldReader(Sqlite& database, std::string name);

  const std::string& name() const { return name_; }
  std::optional<Value> read(const ResultRow& row) const;

 private:
  std::string name_;
};

// Throws an input error, with a suggestion, for a metric that is neither built in nor in any result.
void check_metric_names(Sqlite& database, const std::vector<std::string>& metrics);

}  // namespace nightbench
