#pragma once

// The search for the commit that made something slower. It runs nothing: given all measurements so far, it
// says what to measure next, so a search can resume after any interruption. See docs/commits.md.

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/names.h"
#include "base/statistics/estimates.h"

namespace nightbench {

struct BisectEvidence {
  // Each round holds commits that ran back to back. It maps a commit's index, from the good commit (0) to the
  // bad, to the logarithm of its cost: a time, or the inverse of a rate.
  std::vector<std::map<size_t, double>> rounds;
  std::set<size_t> broken;  // commits that do not build, or do not run
};

struct Bisection {
  enum class Outcome { measuring, found, one_of, no_slowdown, undecided };
  struct Slowdown {
    double ratio = 1;  // of costs
    std::optional<Interval> interval;
    size_t pairs = 0;
  };
  struct Step {  // one commit that was tested, to halve the range
    size_t commit = 0;
    std::string verdict;  // good, bad, or why it was skipped
    size_t rounds = 0;
  };

  Outcome outcome = Outcome::measuring;
  std::vector<size_t> wanted;    // the commits to run back to back next
  std::vector<size_t> suspects;  // the culprit is among them
  size_t last_good = 0;
  Slowdown ends;            // the bad end over the good
  Slowdown step;            // the first bad commit over the last good one
  std::vector<Step> steps;  // in the order they were taken
};

constexpr auto names_of(Bisection::Outcome /*unused*/) {
  return spellings("measuring", "found", "one_of", "no_slowdown", "undecided");
}

// Requires at least two commits, and that neither the first nor the last is broken. For `margin` and
// `most_rounds`, see BisectRequest in workflows/bisect.h.
Bisection bisect_commits(size_t commits, const BisectEvidence& evidence, double margin, size_t most_rounds);

}  // namespace nightbench
