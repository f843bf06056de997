#pragma once

// Compares two selections of results, point by point, for `nightbench compare`. See docs/comparing.md.

#include <optional>
#include <string>
#include <vector>

#include "analysis/matching.h"
#include "analysis/ratio.h"

namespace nightbench {

struct CompareRequest {
  std::string base;  // `base`, `candidate` and `where` are filters
  std::string candidate;
  std::string where{};
  std::vector<std::string> metrics{};  // by default, each point's guarded_metrics()
  std::vector<std::string> ignored{};  // fields in which matched points may differ (--ignore)
  std::optional<Better> better{};      // for metrics whose own direction is not known
  bool is_gate = false;                // --fail-if-slower: compare prefill as well as decode
  size_t most_results = SIZE_MAX;      // on a side; past it, the comparison is refused
};

struct Comparison {
  struct Row {
    size_t base;       // an index into `bases`
    size_t candidate;  // an index into `candidates`
    std::string metric;
    Better better;
    std::vector<std::string> warnings;
  };
  struct Missing {
    bool is_base;  // whether `point` indexes `bases`, or else `candidates`
    size_t point;
    std::string reason;
    bool is_failure = false;  // the candidate fails where the base does not
  };

  Points bases;
  Points candidates;
  std::vector<Row> rows;
  std::vector<Ratio> ratios;  // by row
  std::vector<Missing> missing;
  size_t passed_over = 0;  // see Matching

  // Returns a verdict for each of `rows`.
  std::vector<Verdict> verdicts(double margin) const;
};

// Throws an input error if a result is on both sides, or a metric's direction is not known.
Comparison compare_results(Sqlite& database, const CompareRequest& request);

// Returns the metric's own direction, else the one that the user gave. Throws an input error if neither.
Better direction_of(const std::string& metric, std::optional<Better> own, std::optional<Better> given);

}  // namespace nightbench
