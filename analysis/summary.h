#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "analysis/pooling.h"
#include "base/statistics/estimates.h"
#include "core/metrics.h"
#include "storage/results.h"

namespace nightbench {

// A metric over the trials that ended ok. Each trial counts once, by its own median.
struct Figure {
  std::string unit;
  size_t trials = 0;
  double median = 0;
  std::optional<Interval> interval;
  std::optional<Better> better{};
  std::optional<double> with_discarded{};  // the median with discarded runs counted, if there are any
  bool has_too_few_samples = false;        // it is a percentile, and some trial had too few samples for it
};

// The pooled trials of one point: results that measured the same thing. See docs/results.md#pooling.
struct PointSummary {
  ResultRow example;  // the newest result, preferring one that ended ok
  ResultId typical;   // the ok trial whose generation time is the median, or just above it
  std::map<Status, size_t> statuses;
  std::set<std::string> flags;  // of all trials that ended ok
  std::string error;            // of the newest trial that did not end ok
  std::map<std::string, Figure> figures;
  Rows ok;                // oldest first
  bool adaptive = false;  // trials were adaptive, so intervals are valid under any stopping rule
  size_t discarded = 0;   // runs that were disturbed, and done again
  std::optional<QualityScore> quality{};  // the newest, preferring one that has metrics

  size_t trials() const { return ok.size(); }
};

using Points = LazyList<PointSummary>;

// Pools one group of group_results().
PointSummary pool_results(const Rows& rows);
// Returns the points' indices, ordered by the parameters that vary, then by hardware and commit.
Points::Indices parameter_order(const Points& points);

// Pools results into points, which are ordered by their parameters. For any number of them, see PointSpill.
std::vector<PointSummary> summarize_points(std::vector<ResultRow> results,
                                           Pooling pooling = Pooling::by_all_that_is_recorded);

// Returns the parameters that differ among the points: those of the parameter table in its order, then the
// user's own. One that is only derived from others, as max_sequence_len is by default, is left out.
std::vector<std::string> varying_parameters(const Points& points);

// Choices go in the order of their table: fp32, fp16, bf16. An absent value comes first.
bool parameter_less(const std::string& name, const Value* a, const Value* b);

// Returns text such as "2 oom, busy, 3 runs discarded": statuses other than ok, flags, and reruns.
std::string remarks_on(const PointSummary& point);

// Returns the metrics to judge a point by if the user names none, best first. Each has a known direction.
std::vector<std::string> main_metrics(const PointSummary& point);

// The same, but with those first that show best whether the point has changed over time.
std::vector<std::string> followed_metrics(const PointSummary& point);
// Returns the metrics that `nightbench compare` checks by default: the point's clear main metric if it has
// one, else all that a user would not want to get worse. `both_phases` asks for prefill as well as decode.
std::vector<std::string> guarded_metrics(const PointSummary& point, bool both_phases);

// Returns the metrics to show when the user names none.
std::vector<std::string> headline_metrics(const Points& points);

// Adds the metrics of quality and of money that any point has, so that speed is never shown without its cost.
void add_quality_cost(std::vector<std::string>& metrics, const Points& points);

// Whether the points' quality was scored against one reference, and so can be compared.
bool share_reference(const PointSummary& a, const PointSummary& b);

}  // namespace nightbench
