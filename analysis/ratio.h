#pragma once

// Compares one metric between two points. See docs/comparing.md.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/summary.h"
#include "base/statistics/rank_tests.h"
#include "core/metrics.h"

namespace nightbench {

inline constexpr double kDefaultMargin = 0.02;  // a relative difference too small to matter

NIGHTBENCH_ENUM(Verdict, faster, slower, same, inconclusive)

struct TrialValue {
  double value = 0;
  PairId pair{};
};

// For a quality score these are its windows, which pair up between points that have one reference.
// Under `with_discarded`, a trial's value is the median of all its runs, including disturbed ones.
enum class Runs { kept, with_discarded };
std::vector<TrialValue> trials_of(const PointSummary& point, const std::string& metric,
                                  Runs runs = Runs::kept);

// The ratio candidate / base. The test is paired if at least half of the smaller side's trials have a pair.
class Ratio {
 public:
  // Each side needs a trial.
  Ratio(const std::vector<TrialValue>& base, const std::vector<TrialValue>& candidate, Better better);

  // Both return nothing if a value is zero or negative, unless all values are equal.
  std::optional<double> estimate() const;
  std::optional<Interval> interval() const;
  size_t pairs() const { return pairs_; }
  // The verdict of a single comparison. For several, use verdicts_of, which corrects for their number.
  Verdict verdict(double margin) const;

  // Returns the p-value of the hypothesis "candidate cost <= (1 + `slowdown`) * base cost". The cost of a
  // rate is its inverse.
  double p_slower_than(double slowdown) const;
  // Like p_slower_than, but by the test in base/statistics/strict_test.h; for Verdict::faster the two sides
  // swap. Returns 1 if there are too few trials for an interval.
  double strict_p(Verdict claim, double slowdown = 0) const;
  double least_p() const { return cost_ ? cost_->least_p() : 1; }  // see Shift::least_p()

 private:
  Better better_;
  size_t pairs_ = 0;
  std::optional<Shift> cost_;             // the shift between the log costs
  std::vector<double> base_, candidate_;  // log costs; if paired, candidate_ alone holds the differences
};

struct Gate {  // the outcome of `nightbench compare --fail-if-slower`
  // One-sided, as each end of a 95% interval is.
  static constexpr double kLevel = 0.025;

  std::vector<bool> fired;  // by row: whether the slowdown is significant
  std::vector<bool> blind;  // by row: too few trials to fire, whatever they had measured
};

Gate judge_gate(std::span<const Ratio> rows, double slowdown);

}  // namespace nightbench
