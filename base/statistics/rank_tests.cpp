#include "base/statistics/rank_tests.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace nightbench {
namespace {

// Past this many sums, the normal approximation is off by less than a rank, and its tails are too heavy.
constexpr size_t kMostExactSums = 10'000;

std::vector<double> signed_rank_chances(size_t pairs) {
  std::vector<double> chances(pairs * (pairs + 1) / 2 + 1);
  chances[0] = 1;
  for (size_t rank = 1; rank <= pairs; ++rank) {
    for (size_t sum = rank * (rank + 1) / 2 + 1; sum-- > 0;)
      chances[sum] = (chances[sum] + (sum >= rank ? chances[sum - rank] : 0)) / 2;
  }
  return chances;
}

// The coefficients of the Gaussian binomial, a factor (1 - q^(large + i)) / (1 - q^i) at a time. Rounding
// spoils the upper half of each product, so that is mirrored from the lower.
std::vector<double> rank_sum_chances(size_t small, size_t large) {
  std::vector<double> chances(small * large + 1);
  chances[0] = 1;
  for (size_t i = 1; i <= small; ++i) {
    const size_t degree = i * large;
    for (size_t k = degree / 2; k >= large + i; --k) chances[k] -= chances[k - large - i];
    for (size_t k = i; k <= degree / 2; ++k) chances[k] += chances[k - i];
    for (size_t k = 0; k <= degree / 2; ++k) {
      chances[k] *= static_cast<double>(i) / static_cast<double>(large + i);
      chances[degree - k] = chances[k];
    }
  }
  return chances;
}

std::vector<double> running_total(std::vector<double> chances) {
  std::partial_sum(chances.begin(), chances.end(), chances.begin());
  return chances;
}

}  // namespace

Shift Shift::of_pairs(std::vector<double> differences) {
  Shift shift;
  shift.paired_ = true;
  std::ranges::sort(differences);
  for (double& difference : differences) difference /= 2;
  shift.first_ = differences;
  shift.second_ = std::move(differences);
  if (shift.sums() <= kMostExactSums)
    shift.cumulative_ = running_total(signed_rank_chances(shift.first_.size()));
  return shift;
}

Shift Shift::between(const std::vector<double>& base, std::vector<double> candidate) {
  Shift shift;
  for (const double value : base) shift.first_.push_back(-value);
  shift.second_ = std::move(candidate);
  std::ranges::sort(shift.first_);
  std::ranges::sort(shift.second_);
  // With a handful on one side the statistic is far from normal, however many the other has.
  const size_t small = std::min(shift.first_.size(), shift.second_.size());
  if (shift.sums() <= kMostExactSums || small < 10)
    shift.cumulative_ = running_total(rank_sum_chances(small, shift.sums() / small));
  return shift;
}

size_t Shift::sums() const {
  return paired_ ? first_.size() * (first_.size() + 1) / 2 : first_.size() * second_.size();
}

size_t Shift::sums_up_to(double bound) const {
  size_t count = 0;
  size_t fitting = second_.size();
  for (size_t i = 0; i < first_.size(); ++i) {
    while (fitting > 0 && first_[i] + second_[fitting - 1] > bound) --fitting;
    count += fitting - (paired_ ? std::min(i, fitting) : 0);
  }
  return count;
}

// From 0. Bisection finds it without making all the sums, of which there may be billions.
double Shift::ranked_sum(size_t rank) const {
  double low = first_.front() + second_.front();
  double high = first_.back() + second_.back();
  if (sums_up_to(low) > rank) return low;
  if (low < 0 && high >= 0 && sums_up_to(0) > rank && sums_up_to(-0x1p-1000) <= rank) return 0;
  for (double middle = std::midpoint(low, high); low < middle && middle < high;
       middle = std::midpoint(low, high))
    (sums_up_to(middle) > rank ? high : low) = middle;
  return high;
}

double Shift::chance_of_at_most(size_t count) const {
  if (!cumulative_.empty()) return std::min(cumulative_[count], 1.0);
  const auto m = static_cast<double>(first_.size());
  const auto n = static_cast<double>(second_.size());
  const double variance = paired_ ? n * (n + 1) * (2 * n + 1) / 24 : m * n * (m + n + 1) / 12;
  const double z = (static_cast<double>(count) + 0.5 - static_cast<double>(sums()) / 2) / std::sqrt(variance);
  return std::erfc(-z / std::numbers::sqrt2) / 2;
}

double Shift::estimate() const { return std::midpoint(ranked_sum((sums() - 1) / 2), ranked_sum(sums() / 2)); }

std::optional<Interval> Shift::interval(double tail) const {
  if (least_p() > tail) return std::nullopt;
  size_t outside = 0;  // the most sums that may be left beyond each end
  for (size_t too_many = sums(); too_many - outside > 1;) {
    const size_t middle = std::midpoint(outside, too_many);
    (chance_of_at_most(middle) <= tail ? outside : too_many) = middle;
  }
  return Interval{ranked_sum(outside), ranked_sum(sums() - 1 - outside)};
}

double Shift::p_above(double bound) const { return chance_of_at_most(sums_up_to(bound)); }

std::vector<double> holm_adjusted(const std::vector<double>& p_values) {
  std::vector<size_t> order(p_values.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t i) { return p_values[i]; });
  std::vector<double> adjusted(p_values.size());
  double worst = 0;
  for (size_t place = 0; place < order.size(); ++place) {
    worst = std::max(worst, p_values[order[place]] * static_cast<double>(order.size() - place));
    adjusted[order[place]] = std::min(worst, 1.0);
  }
  return adjusted;
}

}  // namespace nightbench
