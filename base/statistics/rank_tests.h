#pragma once

#include <optional>
#include <vector>

#include "base/statistics/estimates.h"

namespace nightbench {

// How far one set of values lies above another, by a rank test and the Hodges-Lehmann estimate that goes with
// it. Neither assumes a distribution. With logarithms as input, the shift is the logarithm of a ratio.
class Shift {
 public:
  // The Wilcoxon signed-rank test on paired differences. It needs at least one difference.
  static Shift of_pairs(std::vector<double> differences);
  // The Mann-Whitney U test on unpaired values. It needs at least one value on each side.
  static Shift between(const std::vector<double>& base, std::vector<double> candidate);

  double estimate() const;
  // A confidence interval, each end wrong with probability at most `tail`. None if values are too few.
  std::optional<Interval> interval(double tail = 0.025) const;
  // The one-sided p-value for the null hypothesis "shift <= bound". Ties count in its favour.
  double p_above(double bound) const;
  // The smallest p-value that p_above() can give with this many values.
  double least_p() const { return chance_of_at_most(0); }

 private:
  Shift() = default;

  // The statistic counts sums of one term from each list; with pairs, each unordered choice once.
  size_t sums() const;
  size_t sums_up_to(double bound) const;
  double ranked_sum(size_t rank) const;
  double chance_of_at_most(size_t count) const;

  bool paired_ = false;
  std::vector<double> first_, second_;  // sorted
  std::vector<double> cumulative_;      // the exact distribution; empty when the normal approximation is used
};

// Holm's correction for multiple comparisons. It is valid however the tests depend on each other.
std::vector<double> holm_adjusted(const std::vector<double>& p_values);

}  // namespace nightbench
