#pragma once

// What a sweep is to decide: its `goal` and `search`, or its `gate`. See docs/goals.md and docs/comparing.md.

#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/error.h"
#include "core/result.h"

namespace nightbench {

// One condition of `such_that`.
struct Limit {
  std::string metric;
  Better better{};  // the side of `bound` on which it holds
  double bound = 0;
  bool is_strict = false;
  std::string unit{};  // of `bound`, as it is stored; empty if none was written
  std::string text{};

  bool holds(double value) const {
    return value == bound ? !is_strict : (value > bound) == (better == Better::higher);
  }
};

// A goal's winner gets this many fresh trials, which are the fewest that give an interval.
inline constexpr size_t kConfirmingTrials = 6;
// No search can start, choose and confirm with fewer jobs.
inline constexpr size_t kLeastSearchJobs = 2 * kConfirmingTrials;
inline constexpr size_t kMostSearchJobs = 100'000;

// A lead of this share is too small to spend trials on.
inline constexpr double kNegligibleShare = 0.02;
// A point of which more than a fifth of the trials fail is no answer.
inline bool is_reliable(size_t ok, size_t failed) { return ok > 0 && 4 * failed <= ok; }

struct Goal {
  Place place;
  std::string metric;
  Better better{};
  std::vector<Limit> limits{};
  std::vector<std::string> per{};  // parameters that are not to be chosen

  std::vector<std::string> metrics() const;  // the goal's own, and then each limit's
  std::string text() const;                  // "the most decode.throughput with quality.kl <= 0.02"
  // The values of `per` that a point has. The models of one mapping count as one value.
  Params cell_of(const Params& params, const std::optional<std::string>& model_mapping) const;
};

// One of the two budgets is set.
struct SearchBudget {
  std::optional<size_t> jobs;
  std::optional<Seconds> time;
  uint64_t seed = 0;
};

struct GateRule {
  Place place;
  double slowdown = 0;
  std::vector<std::string> metrics{};  // by default, each point's main ones
  std::optional<std::string> base{};   // a value of `pair_on`; by default its first
};

struct YamlEntry;
// Each throws an input error with its place.
Goal read_goal(const YamlEntry& entry);
SearchBudget read_search(const YamlEntry& entry);
GateRule read_gate(const YamlEntry& entry);

}  // namespace nightbench
