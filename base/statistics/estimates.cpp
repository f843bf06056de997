#include "base/statistics/estimates.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>

namespace nightbench {
namespace {

double sorted_quantile(const std::vector<double>& sorted, double share) {
  const double rank = share * static_cast<double>(sorted.size() - 1);
  const auto below = static_cast<size_t>(rank);
  const size_t above = std::min(below + 1, sorted.size() - 1);
  return std::lerp(sorted.at(below), sorted.at(above), rank - static_cast<double>(below));
}

}  // namespace

Summary summarize(std::vector<double> values) {
  std::ranges::sort(values);
  const auto n = static_cast<double>(values.size());
  Summary summary;
  summary.n = values.size();
  summary.median = sorted_quantile(values, 0.5);
  summary.p95 = sorted_quantile(values, 0.95);
  summary.min = values.front();
  summary.max = values.back();
  summary.mean = std::accumulate(values.begin(), values.end(), 0.0) / n;
  if (values.size() > 1) {
    double squares = 0;
    for (const double value : values) squares += (value - summary.mean) * (value - summary.mean);
    summary.stdev = std::sqrt(squares / (n - 1));
  }
  return summary;
}

double quantile(std::vector<double> values, double share) {
  std::ranges::sort(values);
  return sorted_quantile(values, share);
}

double median(std::vector<double> values) { return quantile(std::move(values), 0.5); }

std::optional<Interval> median_interval(std::vector<double> values) {
  const size_t n = values.size();
  if (n < kTrialsForInterval) return std::nullopt;
  // Leaving `outside` values beyond each end misses the median with probability 2 P(Binomial(n, 1/2) <=
  // outside). The terms are kept as logarithms, since 2^-n underflows.
  double log_term = -static_cast<double>(n) * std::numbers::ln2;
  double tail = std::exp(log_term);
  size_t outside = 0;
  for (;; ++outside) {
    log_term += std::log(static_cast<double>(n - outside) / static_cast<double>(outside + 1));
    tail += std::exp(log_term);
    if (2 * tail > 0.05) break;
  }
  std::ranges::sort(values);
  return Interval{values[outside], values[n - 1 - outside]};
}

size_t sequence_depth(size_t count, double level) {
  // A candidate with `below` values under it is kept while (n + 1) C(n, below) / 2^n is above the level.
  double log_term = std::log(static_cast<double>(count + 1)) - static_cast<double>(count) * std::numbers::ln2;
  size_t below = 0;
  for (; log_term <= std::log(level); ++below)
    log_term += std::log(static_cast<double>(count - below) / static_cast<double>(below + 1));
  return below;
}

std::optional<Interval> median_sequence_at(std::vector<double> values, double level) {
  const size_t depth = sequence_depth(values.size(), level);
  if (depth == 0) return std::nullopt;
  std::ranges::sort(values);
  return Interval{values[depth - 1], values[values.size() - depth]};
}

std::optional<Interval> median_sequence(std::vector<double> values) {
  return median_sequence_at(std::move(values), 0.05);
}

std::optional<Interval> mean_interval(const std::vector<double>& values) {
  if (values.size() < 2) return std::nullopt;
  Interval t{1.9, 13};  // holds the quantile for any degrees of freedom
  while (t.high - t.low > 1e-4) {
    const double middle = (t.low + t.high) / 2;
    (student_tail(middle, values.size() - 1) > 0.025 ? t.low : t.high) = middle;
  }
  const Summary summary = summarize(values);
  const double reach = t.high * summary.stdev.value() / std::sqrt(static_cast<double>(values.size()));
  return Interval{summary.mean - reach, summary.mean + reach};
}

std::optional<double> pooled_deviation(const std::vector<std::vector<double>>& groups) {
  double squares = 0;
  double freedom = 0;
  for (const std::vector<double>& group : groups) {
    if (group.size() < 2) continue;
    freedom += static_cast<double>(group.size() - 1);
    squares += static_cast<double>(group.size() - 1) * std::pow(summarize(group).stdev.value(), 2);
  }
  return freedom > 0 ? std::optional(std::sqrt(squares / freedom)) : std::nullopt;
}

double normal_below(double z) { return std::erfc(-z / std::numbers::sqrt2) / 2; }

// For whole degrees of freedom the distribution is a finite series in the angle whose tangent is t over their
// root.
double student_tail(double t, size_t freedom) {
  const double angle = std::atan(t / std::sqrt(static_cast<double>(freedom)));
  const bool is_odd = freedom % 2 == 1;
  double sum = 0;
  double term = is_odd ? std::cos(angle) : 1;
  for (size_t power = freedom % 2; power + 1 < freedom; power += 2) {
    sum += term;
    term *=
        std::cos(angle) * std::cos(angle) * static_cast<double>(power + 1) / static_cast<double>(power + 2);
  }
  const double within =
      is_odd ? (angle + std::sin(angle) * sum) * 2 / std::numbers::pi : std::sin(angle) * sum;
  return std::clamp((1 - within) / 2, 0.0, 1.0);
}

}  // namespace nightbench
