#pragma once

#include "analysis/ratio.h"

namespace nightbench {

// "Slower" and "faster" for many pairs of points at once. See docs/comparing.md.

// For each direction. It is under the 2.5% of an interval's end, since the t-test is not exact.
inline constexpr double kLevelOfAll = 0.02;

struct Contest {  // one pair of points, to compare on one metric
  const PointSummary* base;
  const PointSummary* candidate;
  std::string metric;
  Better better;

  Ratio ratio(Runs runs = Runs::kept) const {
    return {trials_of(*base, metric, runs), trials_of(*candidate, metric, runs), better};
  }
};

// Returns a contest that keeps its two points alive.
LazyList<Contest>::Item contest_between(Points::Item base, Points::Item candidate, const std::string& metric,
                                        Better better);

// Returns a verdict per contest. If nothing really differs, the chance of any `slower` or `faster` is under
// 5%. A verdict must also hold with the discarded runs counted. No verdict favours a side whose failures may
// have hidden its slow trials, or goes against a side that alone was disturbed in a separate sweep.
std::vector<Verdict> verdicts_of(const LazyList<Contest>& contests, double margin);

// Returns the share of the point's jobs that failed, ran out of memory or time, or gave a wrong output.
double failing_share(const PointSummary& point);
// Above this share, the trials that are left are no fair sample: those that timed out were the slowest.
inline constexpr double kMostFailing = 0.2;

// Returns a flag that spoils measurements, such as `busy`, if at least half of the ok trials have it.
std::optional<std::string> disturbed_by(const PointSummary& point);

}  // namespace nightbench
