#pragma once

// The verdicts of a sweep's `gate`, from its trials so far. The scheduler asks which pairs need more trials,
// and `answer` what they showed. Both hold however the trials were stopped. See
// docs/comparing.md#a-gate-in-the-sweep.

#include <map>
#include <memory>

#include "base/statistics/estimates.h"
#include "sweeps/plan.h"

namespace nightbench {

NIGHTBENCH_ENUM(GateVerdict, passes, undecided, slower, broken, unmeasured)

struct GateTrial {
  struct Figure {
    double value = 0;
    std::string unit;
    std::optional<Better> better;
  };
  Status status = Status::ok;
  std::map<std::string, Figure> figures{};  // by metric
};

struct GateRow {
  std::string hardware_class;
  uint32_t base = 0;  // points of the plan
  uint32_t candidate = 0;
  GateVerdict verdict{};
  std::string metric{};
  size_t pairs = 0;
  bool could_fail = false;  // it has enough pairs for some slowdown to make it `slower`
  // The candidate's cost over the base's, where the cost of a rate is its inverse.
  std::optional<double> ratio{};
  std::optional<Interval> interval{};
};

class GateTally {
 public:
  static constexpr double kLevel = 0.05;           // for both directions, over all rows
  using PairKey = std::pair<std::string, size_t>;  // a hardware class, and a pair of the plan

  explicit GateTally(std::shared_ptr<const Plan> plan) : plan_(std::move(plan)) {}

  // A later trial of the same number replaces the earlier.
  void add(const std::string& hardware_class, uint32_t point, int trial, GateTrial figures);
  size_t classes() const { return classes_.size(); }
  std::vector<PairKey> pairs() const { return keys_of(trials_); }
  std::vector<GateRow> rows_of(const PairKey& pair) const;

 private:
  using Trials = std::map<int, GateTrial>;

  std::vector<std::string> gated_metrics(uint32_t base, const Trials& trials) const;
  void judge(GateRow& row, const Trials& base, const Trials& candidate, size_t metrics) const;

  std::shared_ptr<const Plan> plan_;
  std::set<std::string> classes_;
  std::map<PairKey, std::map<uint32_t, Trials>> trials_;  // then by point
};

}  // namespace nightbench
