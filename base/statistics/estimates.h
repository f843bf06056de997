#pragma once

#include <cstddef>
#include <optional>
#include <vector>

namespace nightbench {

struct Summary {
  size_t n = 0;
  double mean = 0;
  double median = 0;
  double p95 = 0;               // interpolated between order statistics, as numpy's default is
  std::optional<double> stdev;  // of a sample (n - 1); none for one value
  double min = 0;
  double max = 0;
};

struct Interval {
  double low = 0;
  double high = 0;
};

// With fewer values, even the least and the greatest enclose the median less than 95% of the time.
inline constexpr size_t kTrialsForInterval = 6;

// These need at least one value.
Summary summarize(std::vector<double> values);
double median(std::vector<double> values);
double quantile(std::vector<double> values, double share);  // interpolated, as `p95` is

// The narrowest symmetric pair of order statistics that encloses the population's median with probability
// 95% or more, whatever the distribution. None below kTrialsForInterval values.
std::optional<Interval> median_interval(std::vector<double> values);

inline constexpr size_t kTrialsForSequence = 8;

// A confidence sequence for the median: wider than median_interval(), but valid at every sample size at once,
// so trials may stop as soon as it is narrow enough. None below kTrialsForSequence values.
std::optional<Interval> median_sequence(std::vector<double> values);
// The same, but wrong with probability at most `level`, in place of 5%.
std::optional<Interval> median_sequence_at(std::vector<double> values, double level);
// How many of `count` values lie at or beyond each end of that sequence; 0 if they are too few for one.
size_t sequence_depth(size_t count, double level);

// Student's 95% interval for the mean. None below two values.
std::optional<Interval> mean_interval(const std::vector<double>& values);

// The standard deviation within the groups, as one estimate. None unless a group has two values.
std::optional<double> pooled_deviation(const std::vector<std::vector<double>>& groups);

// The probability that a standard normal variable is below `z`.
double normal_below(double z);

// Returns the probability that Student's t with `freedom` degrees of freedom is above `t`.
double student_tail(double t, size_t freedom);

}  // namespace nightbench
