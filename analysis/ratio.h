#pragma once

// One metric of two points, held against each other. See docs/comparing.md.

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "analysis/summary.h"
#include "base/statistics/rank_tests.h"
#include "core/metrics.h"

namespace nightbench {

inline constexpr double kDefaultMargin = 0.02;

enum class Verdict { faster, slower, same, inconclusive };
constexpr auto names_of(Verdict /*unused*/) { return spellings("faster", "slower", "same", "inconclusive"); }

struct TrialValue {
  double value = 0;
  PairId pair{};
};

// With the discarded runs, a trial's value is the median of all its runs.
enum class Runs { kept, with_discarded };
std::vector<TrialValue> trials_of(const PointSummary& point, const std::string& metric,
                                  Runs runs = Runs::kept);

// The candidate over the base. It goes by pairs if at least half of the smaller side has a partner.
class Ratio {
 public:
  // Each side needs a trial.
  Ratio(const std::vector<TrialValue>& base, const std::vector<TrialValue>& candidate, Better better);

  // Nothing where a value is zero or less, unless all are the same.
  std::optional<double> estimate() const;
  std::optional<Interval> interval() const;
  size_t pairs() const { return pairs_; }
  // For a ratio that stands alone. Among several, see verdicts_of.
  Verdict verdict(double margin) const;

  // Against "the candidate costs no more than 1 + `slowdown` times the base"; a rate's cost is its inverse.
  double p_slower_than(double slowdown) const;
  // The same by base/statistics/strict_test.h, or against "it costs no less" for Verdict::faster. It is 1
  // with too few trials for an interval.
  double strict_p(Verdict claim, double slowdown = 0) const;
  double least_p() const { return cost_ ? cost_->least_p() : 1; }

 private:
  Better better_;
  size_t pairs_ = 0;
  std::optional<Shift> cost_;             // of the logarithms
  std::vector<double> base_, candidate_;  // those; with pairs, only their differences as the second
};

struct Gate {
  // One-sided, as each end of a 95% interval is.
  static constexpr double kLevel = 0.025;

  std::vector<bool> fired;  // by row
  std::vector<bool> blind;  // by row: it could not fire, whatever its trials had measured
};

Gate judge_gate(std::span<const Ratio> rows, double slowdown);

}  // namespace nightbench
