#include <algorithm>
#include <cmath>

#include "base/random.h"
#include "base/statistics/estimates.h"
#include "coordinator/scheduling/extra_trials.h"
#include "core/metrics.h"
#include "sweeps/gate_tally.h"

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

GateTrial gate_trial(const Result& result, const std::vector<std::string>& named) {
  GateTrial trial{result.status};
  if (result.status != Status::ok) return trial;
  const std::map<std::string, MetricSummary> summaries = summaries_of(result);
  for (const std::string& name : named.empty() ? keys_of(summaries) : named) {
    const auto value = trial_value(result, name);
    if (!value) continue;
    const std::string sampled = summaries.contains(name) ? name : Percentile::parse(name).value().metric;
    const std::string& unit = summaries.at(sampled).unit;
    const auto declared = lookup(result.better, sampled);
    trial.figures[name] = {*value, unit, declared ? declared : better_for(sampled, unit)};
  }
  return trial;
}

class NarrowingTrials : public ExtraTrials {
 public:
  NarrowingTrials(std::shared_ptr<const Plan> plan, uint64_t seed)
      : plan_(std::move(plan)), seed_(seed), tally_(plan_) {}

  void opened(const JobKey& job) override {
    const GroupKey key{job.queue, plan_->group_of(job.point)};
    Group& group = groups_[key];
    Trials& trials = group.points[job.point];
    const bool is_new = trials.values.insert_or_assign(job.trial, std::nullopt).second;
    made_ += static_cast<size_t>(is_new && std::cmp_greater(job.trial, sweep().trials));
    trials.open.insert(job.trial);
    wanted_.erase({group.width, key});
  }

  void ended(const JobKey& job, const Result& result) override {
    const auto found = groups_.find({job.queue, plan_->group_of(job.point)});
    if (found == groups_.end()) return;
    Trials& trials = found->second.points[job.point];
    trials.values[job.trial] = !sweep().gate ? adapted_value(result, sweep().adaptive.value().metric)
                               : result.status == Status::ok ? std::optional(0.0)
                                                             : std::nullopt;
    // One that was given up on stays open, until it is retried.
    if (!sweep().gate || result.status != Status::skipped || std::cmp_less_equal(job.trial, sweep().trials))
      trials.open.erase(job.trial);
    const size_t classes = tally_.classes();
    if (const auto& gate = sweep().gate)
      tally_.add(job.queue, job.point, job.trial, gate_trial(result, gate->metrics));
    if (classes == tally_.classes()) return rank(found->first, found->second);
    // Each class makes the gate's test stricter for all.
    for (auto& [key, group] : groups_) rank(key, group);
  }

  std::vector<JobKey> next(const FreeSlot& slot) override {
    for (const auto& entry : wanted_) {
      const GroupKey& key = entry.second;
      const Group& group = groups_.at(key);
      if (!slot.fits({key.first, group.points.begin()->first, 0})) continue;
      const std::vector<JobKey> jobs = next_of(key);
      std::vector<JobKey> in_order;
      for (size_t place = 0; place < jobs.size(); ++place)
        in_order.push_back(jobs[shuffled(place, jobs.size(), Random::mix(seed_ + made_))]);
      return in_order;
    }
    return {};
  }

  std::vector<JobKey> give_up(const JobTest& is_abandoned) override {
    std::vector<JobKey> unrun;
    std::erase_if(wanted_, [&](const auto& entry) {
      if (!is_abandoned({entry.second.first, groups_.at(entry.second).points.begin()->first, 0}))
        return false;
      if (sweep().gate) std::ranges::move(next_of(entry.second), std::back_inserter(unrun));
      return true;
    });
    return unrun;
  }

  size_t made() const override { return made_; }

 private:
  using GroupKey = std::pair<std::string, size_t>;  // a queue, and a group of the plan
  struct Trials {
    std::map<int, std::optional<double>> values;  // by trial; empty unless ok with the metric
    std::set<int> open;
  };
  struct Group {
    std::map<uint32_t, Trials> points;
    double width = 0;  // how badly it needs a trial, and its key in wanted_
  };

  size_t count_wanted() const override { return wanted_.size(); }
  const SweepDefinition& sweep() const { return plan_->definition(); }

  // A point that mostly fails would only waste the night.
  bool can_go_on(const Trials& trials) const {
    return trials.values.size() < sweep().most_trials() &&
           2 * measured_trials(trials.values).size() > trials.values.size();
  }

  std::vector<JobKey> next_of(const GroupKey& key) const {
    std::vector<JobKey> jobs;
    for (const auto& [point, trials] : groups_.at(key).points) {
      if (can_go_on(trials)) jobs.push_back({key.first, point, trials.values.rbegin()->first + 1});
    }
    return jobs;
  }

  // Of the undecided pairs, the one with the fewest trials goes next.
  double doubt_of_gate(const GroupKey& key, const Group& group) const {
    double doubt = 0;
    for (const size_t pair :
         distinct(group.points, [&](const auto& entry) { return plan_->pair_of(entry.first); })) {
      const std::vector<GateRow> rows = tally_.rows_of({key.first, pair});
      // More trials for another row could undo the verdict by chance.
      if (find_by(rows, GateVerdict::slower, &GateRow::verdict) != nullptr) return 0;
      for (const GateRow& row : rows) {
        if (row.verdict == GateVerdict::undecided && can_go_on(group.points.at(row.base)) &&
            can_go_on(group.points.at(row.candidate)))
          doubt = std::max(doubt, 1 / static_cast<double>(row.pairs));
      }
    }
    return doubt;
  }

  void rank(const GroupKey& key, Group& group) {
    wanted_.erase({std::exchange(group.width, 0), key});
    double widest = 0;
    for (const auto& [point, trials] : group.points) {
      if (!trials.open.empty() || trials.values.size() < sweep().trials) return;
      if (can_go_on(trials)) widest = std::max(widest, relative_width(measured_trials(trials.values)));
    }
    group.width = sweep().gate ? doubt_of_gate(key, group) : widest;
    if (group.width > (sweep().gate ? 0 : sweep().adaptive.value().precision))
      wanted_.emplace(group.width, key);
  }

  std::shared_ptr<const Plan> plan_;
  uint64_t seed_;
  GateTally tally_;
  std::map<GroupKey, Group> groups_;
  std::set<std::pair<double, GroupKey>, std::greater<>> wanted_;
  size_t made_ = 0;
};

}  // namespace

std::unique_ptr<ExtraTrials> narrowing_trials(std::shared_ptr<const Plan> plan, uint64_t seed) {
  return std::make_unique<NarrowingTrials>(std::move(plan), seed);
}

}  // namespace nightbench
