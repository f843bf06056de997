#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/expressions/expression.h"
#include "storage/results.h"

namespace nightbench {

// What is summarised without being asked for by name: for a page, or at the end of a sweep. A result takes
// some tens of kilobytes of memory meanwhile.
inline constexpr size_t kMostResultsAtOnce = 10'000;

struct Slice {
  std::vector<ResultRow> rows;  // newest first
  std::optional<int64_t> next;  // the `before` that goes on from here; nothing if no other result can match
};

// What a condition on a metric is held against. To pick trials by their own figures would bias the point's.
enum class Judging { whole_points, single_results };

// An expression over results' columns, parameters, hardware and metrics. An empty one holds for all.
class Filter {
 public:
  // Throws an input error for bad syntax, or a name that no result in the database has.
  Filter(Sqlite& database, const std::string& text, Judging judging = Judging::whole_points);

  // By the result's own figures.
  bool holds(const ResultRow& row) const;
  // These two go oldest first, and need a transaction. With a sweep, only its results are looked at.
  void for_each(Sqlite& database, const std::function<void(ResultRow&&)>& visit,
                const SweepId& sweep = {}) const;
  std::vector<ResultRow> select(Sqlite& database, const SweepId& sweep = {}) const;
  // At most `most`, from below the position `before`. Its cost follows `most` and not the database's size, so
  // where matches are rare it may come back with fewer and a `next`. It needs a transaction.
  Slice newest(Sqlite& database, size_t most, const SweepId& sweep = {}, int64_t before = INT64_MAX) const;
  std::set<std::string> names() const { return expression_ ? expression_->names() : std::set<std::string>{}; }

 private:
  struct Selection {
    Bounds bounds;
    std::function<bool(const ResultRow&)> holds;
  };
  Selection selection_in(Sqlite& database, const SweepId& sweep) const;
  Bounds near_matching_points(Sqlite& database, const Bounds& within) const;

  std::optional<Expression> expression_;
  Bounds bounds_;                        // on the fields of storage/blocks.h
  std::set<std::string> point_metrics_;  // the names that are judged by point
};

// The same, from one snapshot.
std::vector<ResultRow> select_results(Sqlite& database, const std::string& filter, const SweepId& sweep = {},
                                      Judging judging = Judging::whole_points);

// The text as a filter's value.
std::string quoted_for_filter(const std::string& text);

// One of the fields that a filter may name, or `hardware` for the class.
class FieldReader {
 public:
  // Throws an input error, with a suggestion, for an unknown name.
  FieldReader(Sqlite& database, std::string name);

  const std::string& name() const { return name_; }
  std::optional<Value> read(const ResultRow& row) const;

 private:
  std::string name_;
};

// Throws an input error, with a suggestion, for one that is not known and that no result has.
void check_metric_names(Sqlite& database, const std::vector<std::string>& metrics);

}  // namespace nightbench
