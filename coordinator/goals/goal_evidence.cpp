#include "coordinator/goals/goal_evidence.h"

#include <cmath>

#include "core/metrics.h"

namespace nightbench {
namespace {

// Before there is a confidence sequence, the values' range is widened so far that it errs less often than
// that does.
Interval range_of_median(const std::vector<double>& values) {
  if (const auto sequence = median_sequence(values)) return *sequence;
  if (values.size() < 3) return {-HUGE_VAL, HUGE_VAL};
  const auto [least, most] = std::ranges::minmax(values);
  const double slack = (values.size() == 3                   ? 2
                        : values.size() < kTrialsForInterval ? 1
                                                             : 0.5) *
                       (most - least);
  return {least - slack, most + slack};
}

double middle_end(const auto& standing, Better /*unused*/) { return standing.median; }
double best_end(const auto& standing, Better better) {
  return better == Better::higher ? standing.range.high : standing.range.low;
}
double worst_end(const auto& standing, Better better) {
  return better == Better::higher ? standing.range.low : standing.range.high;
}

}  // namespace

bool GoalEvidence::opened(const JobKey& job) {
  const bool confirms = job.purpose == JobPurpose::confirm;
  const bool is_new = points_[job.point].trials.insert_or_assign(job.trial, Trial{confirms}).second;
  jobs_ += is_new ? 1 : 0;
  open_[{job.point, job.trial}] = job.combination.value_or(0);
  if (confirms) chosen_.emplace(job.point, job);
  return is_new;
}

void GoalEvidence::ended(const JobKey& job, const Result& result) {
  Point& point = points_[job.point];
  Trial& trial = point.trials[job.trial] = {job.purpose == JobPurpose::confirm, false};
  open_.erase({job.point, job.trial});
  if (result.status == Status::skipped || result.status == Status::cancelled) return;
  trial.has_failed = result.status != Status::ok || !trial_value(result, goal_.metric);
  if (!trial.has_failed)
    trial.values =
        mapped(goal_.metrics(), [&](const std::string& metric) { return trial_value(result, metric); });
  point.standings = standings_of(point, false);
  if (job.combination) samples_.push_back({*job.combination, trial.values});
}

std::vector<uint64_t> GoalEvidence::pending() const {
  std::vector<uint64_t> combinations = mapped(open_, [](const auto& entry) { return entry.second; });
  std::ranges::sort(combinations);  // a restart numbers the points anew
  return combinations;
}

std::vector<GoalEvidence::Standing> GoalEvidence::standings_of(const Point& point,
                                                               bool only_confirming) const {
  std::vector<std::vector<double>> values(goal_.limits.size() + 1);
  size_t failed = 0;
  for (const auto& [number, trial] : point.trials) {
    if (only_confirming && !trial.confirms) continue;
    failed += trial.has_failed ? 1 : 0;
    for (size_t metric = 0; metric < trial.values.size(); ++metric) {
      if (const auto value = trial.values[metric]) values[metric].push_back(*value);
    }
  }
  if (!is_reliable(values[0].size(), failed) || std::ranges::any_of(values, &std::vector<double>::empty))
    return {};
  return mapped(values,
                [](const std::vector<double>& own) { return Standing{median(own), range_of_median(own)}; });
}

bool GoalEvidence::meets_limits(const std::vector<Standing>& standings,
                                double (*pick)(const Standing&, Better)) const {
  for (size_t limit = 0; limit < goal_.limits.size() && !standings.empty(); ++limit) {
    if (!goal_.limits[limit].holds(pick(standings[limit + 1], goal_.limits[limit].better))) return false;
  }
  return !standings.empty();
}

std::optional<uint32_t> GoalEvidence::leader() const {
  std::optional<uint32_t> leader;
  for (const auto& [index, point] : points_) {
    if (was_chosen(index) || !meets_limits(point.standings, middle_end)) continue;
    const double lead = leader ? point.standings[0].median - points_.at(*leader).standings[0].median : 0;
    if (!leader || (goal_.better == Better::higher ? lead : -lead) > 0) leader = index;
  }
  return leader;
}

std::vector<uint32_t> GoalEvidence::contenders(size_t most_trials) const {
  constexpr size_t kMostRivals = 8;
  const double sign = goal_.better == Better::higher ? 1 : -1;
  const auto first = leader();
  const auto own = [&](uint32_t point) { return points_.at(point).standings[0]; };
  const double to_beat =
      first ? sign * worst_end(own(*first), goal_.better) + kNegligibleShare * std::abs(own(*first).median)
            : -HUGE_VAL;
  std::vector<uint32_t> rivals;
  for (const auto& [index, point] : points_) {
    if (index != first && meets_limits(point.standings, best_end) &&
        sign * best_end(own(index), goal_.better) > to_beat)
      rivals.push_back(index);
  }
  std::ranges::stable_sort(rivals, std::greater{}, [&](uint32_t point) { return sign * own(point).median; });
  rivals.resize(std::min(rivals.size(), kMostRivals));
  const auto overlaps_first = [&](uint32_t rival) {
    return sign * worst_end(own(rival), goal_.better) <= sign * best_end(own(first.value()), goal_.better);
  };
  if (first &&
      (!meets_limits(points_.at(*first).standings, worst_end) || std::ranges::any_of(rivals, overlaps_first)))
    rivals.push_back(*first);
  std::erase_if(rivals, [&](uint32_t point) {
    const auto& trials = points_.at(point).trials;
    return trials.size() >= most_trials ||
           std::ranges::any_of(trials, [](const auto& entry) { return entry.second.is_open; });
  });
  std::ranges::stable_sort(rivals, {}, [&](uint32_t point) { return points_.at(point).trials.size(); });
  return rivals;
}

GoalEvidence::Confirming GoalEvidence::confirming_of(const JobKey& job) const {
  using enum Confirming::State;
  const Point& point = points_.at(job.point);
  size_t measured = 0, open = 0, lost = 0;
  for (const auto& [number, trial] : point.trials) {
    if (trial.confirms) ++(trial.is_open ? open : trial.values.empty() ? lost : measured);
  }
  if (!is_reliable(kConfirmingTrials, lost)) return {refuted, chosen_.size(), job};
  if (measured < kConfirmingTrials)
    return {under_way, chosen_.size(), job, kConfirmingTrials - std::min(kConfirmingTrials, measured + open)};
  return {meets_limits(standings_of(point, true), middle_end) ? holds : refuted, chosen_.size(), job};
}

// A point is chosen only when all before it are refuted.
GoalEvidence::Confirming GoalEvidence::confirming() const {
  Confirming last;
  for (const auto& entry : chosen_) {
    last = confirming_of(entry.second);
    if (last.state != Confirming::State::refuted) break;
  }
  return last;
}

}  // namespace nightbench
