#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>

#include "coordinator/scheduling/job_queue.h"
#include "core/result.h"

namespace nightbench {

// Chooses the trials that a sweep with adaptive `trials` runs beyond its minimum. The point with the widest
// confidence interval goes next, until each is narrow enough or has had the maximum. A pair_on group gets its
// trials together, while any of its points is too wide. For other sweeps this class does nothing.
class ExtraTrials {
 public:
  explicit ExtraTrials(std::shared_ptr<const Plan> plan) : plan_(std::move(plan)) {}

  // Call both for every job of the sweep, including the jobs of the minimum trials.
  void opened(const JobKey& job);
  void ended(const JobKey& job, const Result& result);

  // Returns one more trial of the widest group that `fits`, shuffled, or no jobs. The caller opens the jobs.
  std::vector<JobKey> next(const std::function<bool(const JobKey&)>& fits, uint64_t seed) const;
  // Stops wanting trials for the groups that no machine is left to run: see JobQueue::is_abandoned().
  void give_up(const std::function<bool(const JobKey&)>& is_abandoned);
  void stop();  // no further trial is wanted

  size_t made() const { return made_; }  // jobs beyond the minimum so far
  // Returns how many groups are waiting for another trial.
  size_t wanted() const { return wanted_.size(); }

 private:
  using GroupKey = std::pair<std::string, size_t>;  // a queue, and a group of the plan
  struct Trials {
    std::map<int, std::optional<double>> values;  // by trial; empty unless ok with the metric
    std::set<int> open;
  };
  struct Group {
    std::map<uint32_t, Trials> points;
    double width = 0;  // the interval's relative width, and the group's key in wanted_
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
