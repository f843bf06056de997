#include "coordinator/scheduling/extra_trials.h"

#include <algorithm>
#include <cmath>

#include "base/random.h"
#include "base/statistics/estimates.h"
#include "core/metrics.h"

namespace nightbench {
namespace {

std::vector<double> measured_trials(const std::map<int, std::optional<double>>& trials) {
  std::vector<double> values;
  for (const auto& entry : trials) {
    if (entry.second) values.push_back(*entry.second);
  }
  return values;
}

// How far the interval reaches from the median on its longer side, as a share of that. Those with no interval
// yet are wider than any, and the fewer trials the wider.
double relative_width(const std::vector<double>& values) {
  constexpr double kUnbounded = 1e300;
  const auto interval = median_sequence(values);
  if (!interval) return kUnbounded * static_cast<double>(kTrialsForSequence - values.size() + 1);
  const double middle = median(values);
  const double reach = std::max(interval->high - middle, middle - interval->low);
  return reach == 0 ? 0 : std::min(reach / std::abs(middle), kUnbounded);
}

std::optional<double> adapted_value(const Result& result, const std::optional<std::string>& metric) {
  if (result.status != Status::ok) return std::nullopt;
  if (metric) return trial_value(result, *metric);
  for (const std::string& name : point_metrics_of(result.params).value_or(PointMetrics{}).guarded) {
    if (const auto value = trial_value(result, name)) return value;
  }
  for (const char* name :
       {"decode.throughput", "decode.latency", "prefill.throughput", "prefill.latency", "wall.latency"}) {
    if (const auto value = trial_value(result, name)) return value;
  }
  return std::nullopt;
}

}  // namespace

void ExtraTrials::opened(const JobKey& job) {
  if (!plan_->definition().adaptive || JobQueue::is_stand_in(job.queue)) return;
  const GroupKey key{job.queue, plan_->group_of(job.point)};
  Group& group = groups_[key];
  Trials& trials = group.points[job.point];
  const bool is_new = trials.values.insert_or_assign(job.trial, std::nullopt).second;
  made_ += static_cast<size_t>(is_new && std::cmp_greater(job.trial, plan_->definition().trials));
  trials.open.insert(job.trial);
  wanted_.erase({group.width, key});
}

void ExtraTrials::ended(const JobKey& job, const Result& result) {
  const auto found = groups_.find({job.queue, plan_->group_of(job.point)});
  if (found == groups_.end()) return;
  Trials& trials = found->second.points[job.point];
  trials.values[job.trial] = adapted_value(result, plan_->definition().adaptive->metric);
  trials.open.erase(job.trial);
  rank(found->first, found->second);
}

// A point that mostly fails would only waste the night.
bool ExtraTrials::can_go_on(const Trials& trials) const {
  return trials.values.size() < plan_->definition().adaptive->most &&
         2 * measured_trials(trials.values).size() > trials.values.size();
}

void ExtraTrials::rank(const GroupKey& key, Group& group) {
  wanted_.erase({std::exchange(group.width, 0), key});
  for (const auto& [point, trials] : group.points) {
    if (stopped_ || !trials.open.empty() || trials.values.size() < plan_->definition().trials) return;
    if (can_go_on(trials))
      group.width = std::max(group.width, relative_width(measured_trials(trials.values)));
  }
  if (group.width > plan_->definition().adaptive->precision) wanted_.emplace(group.width, key);
}

std::vector<JobKey> ExtraTrials::next(const std::function<bool(const JobKey&)>& fits, uint64_t seed) const {
  for (const auto& entry : wanted_) {
    const GroupKey& key = entry.second;
    const Group& group = groups_.at(key);
    if (!fits({key.first, group.points.begin()->first, 0})) continue;
    std::vector<JobKey> jobs;
    for (const auto& [point, trials] : group.points) {
      if (can_go_on(trials)) jobs.push_back({key.first, point, trials.values.rbegin()->first + 1});
    }
    std::vector<JobKey> in_order;
    for (size_t place = 0; place < jobs.size(); ++place)
      in_order.push_back(jobs[shuffled(place, jobs.size(), Random::mix(seed + made_))]);
    return in_order;
  }
  return {};
}

void ExtraTrials::give_up(const std::function<bool(const JobKey&)>& is_abandoned) {
  std::erase_if(wanted_, [&](const auto& entry) {
    return is_abandoned({entry.second.first, groups_.at(entry.second).points.begin()->first, 0});
  });
}

void ExtraTrials::stop() {
  stopped_ = true;
  wanted_.clear();
}

}  // namespace nightbench
