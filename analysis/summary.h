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
  std::optional<double> with_discarded{};  // the median of all its runs, where some were discarded
};

// Results that measured the same thing.
struct PointSummary {
  ResultRow example;  // the newest of them
  ResultId typical;   // the ok trial whose generation time is the median, or just above it
  std::map<Status, size_t> statuses;
  std::set<std::string> flags;  // of any that ended ok
  std::string error;            // of the newest that did not
  std::map<std::string, Figure> figures;
  std::vector<ResultRow> ok;  // oldest first
  bool adaptive = false;      // its intervals are those that hold however the trials were stopped
  size_t discarded = 0;       // runs that were disturbed, and done again

  size_t trials() const { return ok.size(); }
};

// Ordered by their parameters.
std::vector<PointSummary> summarize_points(std::vector<ResultRow> results,
                                           Pooling pooling = Pooling::by_all_that_is_recorded);

// The parameters that tell the points apart, in the order of the parameter table, and then free ones. One
// that only follows from others, as max_sequence_len does unless it is set, is left out.
std::vector<std::string> varying_parameters(const std::vector<PointSummary>& points);

// Choices go in the order of their table: fp32, fp16, bf16. An absent value comes first.
bool parameter_less(const std::string& name, const Value* a, const Value* b);

// "2 oom, busy, 3 runs discarded": what did not end ok, the flags of what did, and what was done again.
std::string remarks_on(const PointSummary& point);

// What to judge the point by when the user names no metric, best first. Each has a known direction.
std::vector<std::string> main_metrics(const PointSummary& point);

// The one of those that is clearly the main one, or else all that a user would not want to get worse.
std::vector<std::string> guarded_metrics(const PointSummary& point, bool both_phases);

// What to show when the user names no metric.
std::vector<std::string> headline_metrics(const std::vector<PointSummary>& points);

// Speed is never shown without what it cost: adds quality.logit_error if any point has it.
void add_quality_cost(std::vector<std::string>& metrics, const std::vector<PointSummary>& points);

}  // namespace nightbench
