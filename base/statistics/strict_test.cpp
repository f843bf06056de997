#include "base/statistics/strict_test.h"

#include <algorithm>
#include <cmath>

#include "base/statistics/estimates.h"
#include "base/statistics/rank_tests.h"

namespace nightbench {
namespace {

// The greatest value that is no straggler. Up to a sixth are, if a gap of half the others' range sets them
// off.
double straggler_limit(std::vector<double> values, double floor) {
  std::ranges::sort(values);
  for (size_t kept = values.size() - values.size() / 6; kept < values.size(); ++kept) {
    if (values[kept] - values[kept - 1] > (values[kept - 1] - std::min(floor, values[0])) / 2)
      return values[kept - 1];
  }
  return values.back();
}

double p_of(const Shift& ranks, double excess, double standard_error, size_t freedom) {
  const double p = ranks.p_above(0);
  if (p > ranks.least_p() || freedom == 0) return p;
  return standard_error > 0 ? std::min(p, student_tail(excess / standard_error, freedom)) : 0;
}

}  // namespace

double strict_p_above(const std::vector<double>& base, std::vector<double> candidate, double bound) {
  for (double& value : candidate) value -= bound;
  std::vector<double> all = base;
  all.insert(all.end(), candidate.begin(), candidate.end());
  const double limit = straggler_limit(all, HUGE_VAL);
  const auto without_stragglers = [&](std::vector<double> side) {
    // A side that is mostly above the limit is what the test is looking for.
    if (median(side) <= limit) std::erase_if(side, [&](double value) { return value > limit; });
    return side;
  };
  const std::vector<double> ours = without_stragglers(base);
  const std::vector<double> theirs = without_stragglers(candidate);

  const Summary a = summarize(ours);
  const Summary b = summarize(theirs);
  const auto squares = [](const Summary& side) {
    return std::pow(side.stdev.value_or(0), 2) * static_cast<double>(side.n - 1);
  };
  const size_t freedom = a.n + b.n - 2;
  const double variance = (squares(a) + squares(b)) / static_cast<double>(std::max<size_t>(freedom, 1));
  return p_of(Shift::between(ours, theirs), b.mean - a.mean,
              std::sqrt(variance * (1 / static_cast<double>(a.n) + 1 / static_cast<double>(b.n))), freedom);
}

double strict_p_above(std::vector<double> differences, double bound) {
  std::vector<double> sizes;
  for (double& difference : differences) sizes.push_back(std::abs(difference -= bound));
  const double limit = straggler_limit(sizes, 0);
  std::erase_if(differences, [&](double difference) { return std::abs(difference) > limit; });
  const Summary all = summarize(differences);
  return p_of(Shift::of_pairs(differences), all.mean,
              all.stdev.value_or(0) / std::sqrt(static_cast<double>(all.n)), all.n - 1);
}

}  // namespace nightbench
