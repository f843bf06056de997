#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <tuple>

#include "coordinator/scheduling/job_queue.h"
#include "core/result.h"

namespace nightbench {

// The trials that a sweep with adaptive `trials` runs beyond its least: always for the widest interval, until
// that is narrow enough or has had the most. A pair_on group goes on together, for as long as any of it is
// too wide. For any other sweep it stays empty.
class ExtraTrials {
 public:
  explicit ExtraTrials(std::shared_ptr<const Plan> plan) : plan_(std::move(plan)) {}

  // Every job of the sweep passes through both, those of the first trials too.
  void opened(const JobKey& job);
  void ended(const JobKey& job, const Result& result);

  // The next trial of the widest group that `fits`, in a seeded order; or no jobs. The caller opens them.
  std::vector<JobKey> next(const std::function<bool(const JobKey&)>& fits, uint64_t seed) const;
  void give_up(const std::function<bool(const JobKey&)>& is_abandoned);
  void stop();

  size_t made() const { return made_; }
  // Groups that are waiting for another trial.
  size_t wanted() const { return wanted_.size(); }

 private:
  using GroupKey = std::pair<std::string, size_t>;  // a queue, and a group of the plan
  struct Trials {
    std::map<int, std::optional<double>> values;  // by trial; none unless it ended ok with the metric
    std::set<int> open;
  };
  struct Group {
    std::map<uint32_t, Trials> points;
    double width = 0;  // under which it is in wanted_
  };

  bool can_go_on(const Trials& trials) const;
  void rank(const GroupKey& key, Group& group);

  std::shared_ptr<const Plan> plan_;
  std::map<GroupKey, Group> groups_;
  std::set<std::pair<double, GroupKey>, std::greater<>> wanted_;
  size_t made_ = 0;
  bool stopped_ = false;
};

}  // namespace nightbench
