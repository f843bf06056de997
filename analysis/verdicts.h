#pragma once

#include <span>

#include "analysis/ratio.h"

namespace nightbench {

// "Slower" and "faster" for many pairs of points at once. See docs/comparing.md.

struct Contest {
  const PointSummary* base;
  const PointSummary* candidate;
  std::string metric;
  Better better;

  Ratio ratio(Runs runs = Runs::kept) const {
    return {trials_of(*base, metric, runs), trials_of(*candidate, metric, runs), better};
  }
};

// Where nothing differs, the chance that any of them is `slower` or `faster` is under 5%. Such a verdict also
// has to hold with the discarded runs counted. None is in favour of a side whose failures may have hidden its
// slow trials, or against one that alone was disturbed.
std::vector<Verdict> verdicts_of(std::span<const Contest> contests, double margin);

// The share of its jobs that failed, ran out of memory or time, or gave a wrong output.
double failing_share(const PointSummary& point);
// Above this share, the trials that are left are no fair sample: those that timed out were the slowest.
inline constexpr double kMostFailing = 0.2;

// The flag that spoils a measurement and that at least half of its ok trials have, if any.
std::optional<std::string> disturbed_by(const PointSummary& point);

}  // namespace nightbench
