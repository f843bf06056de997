#pragma once

#include <optional>
#include <vector>

#include "base/statistics/estimates.h"

namespace nightbench {

// How far one set of values lies above another, by a rank test and the Hodges-Lehmann estimate that goes with
// it. Neither assumes a distribution. Give it logarithms, and the shift is that of a ratio.
class Shift {
 public:
  // Wilcoxon's signed ranks of each pair's difference. It needs at least one.
  static Shift of_pairs(std::vector<double> differences);
  // Mann and Whitney's ranks. It needs at least one value on each side.
  static Shift between(const std::vector<double>& base, std::vector<double> candidate);

  double estimate() const;
  // Each end is wrong with probability `tail` at most. None if there are too few values for that.
  std::optional<Interval> interval(double tail = 0.025) const;
  // The one-sided p-value against "the shift is no more than `bound`". Ties count for that claim.
  double p_above(double bound) const;
  // The least that p_above can be, whatever the values.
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
  std::vector<double> cumulative_;  // the statistic's exact distribution; empty where the normal one serves
};

// Holm's adjustment for asking several questions at once. It holds however they depend on each other.
std::vector<double> holm_adjusted(const std::vector<double>& p_values);

}  // namespace nightbench
