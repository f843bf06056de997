#include "analysis/regressions.h"

#include <cmath>

#include "analysis/verdicts.h"

namespace nightbench {
namespace {

// Where a history may have got worse, as positions in its steps.
struct Suspicion {
  const History* history;
  size_t first, newest;
  bool is_change_point;
};

double cost_at(const History& history, size_t step) {
  const Figure figure = history.steps.at(step)->point.figures.at(history.metric);
  return figure.better == Better::lower ? figure.median : -figure.median;
}

// Whether each step from `first` on is worse, by more than the margin, than each of the few before.
bool stays_worse(const History& history, size_t first, size_t newest) {
  constexpr size_t kStepsBefore = 3;
  for (size_t before = first - std::min(first, kStepsBefore); before < first; ++before) {
    const double level = cost_at(history, before);
    for (size_t after = first; after <= newest; ++after) {
      if (cost_at(history, after) <= level + kDefaultMargin * std::abs(level)) return false;
    }
  }
  return true;
}

std::optional<Suspicion> suspicion_of(const History& history) {
  constexpr size_t kRecentSteps = 3, kFewestTrials = 4;
  const auto better = history.steps.back()->point.figures.at(history.metric).better;
  size_t newest = history.steps.size() - 1;
  if (newest == 0 || !better) return std::nullopt;
  // Tonight's sweep may only have begun.
  if (history.steps.at(newest)->point.trials() < kFewestTrials &&
      history.steps.at(newest - 1)->point.trials() >= kFewestTrials)
    --newest;
  // A change point needs several steps at its new level, so the last few are looked at by themselves.
  for (size_t first = newest; first > 0 && first + kRecentSteps > newest; --first) {
    if (history.steps.at(newest)->point.trials() >= kFewestTrials && stays_worse(history, first, newest))
      return Suspicion{&history, first, newest, false};
  }
  const double sign = better == Better::lower ? 1 : -1;
  for (auto change = history.changes.rbegin(); change != history.changes.rend(); ++change) {
    const ChangePoint& at = change->at;
    // It is mended once the newest step is back nearer to the old level.
    if (sign * at.after > sign * at.before && at.step <= newest &&
        2 * cost_at(history, newest) > sign * (at.before + at.after))
      return Suspicion{&history, at.step, newest, true};
  }
  return std::nullopt;
}

// With its own trials in memory, so that it does not keep all results of the histories alive.
History::Step detached_step(const History& history, size_t index) {
  History::Step step = *history.steps.at(index);
  step.point.ok = step.point.ok.loaded();
  return step;
}

}  // namespace

std::vector<OpenRegression> open_regressions(Sqlite& database, const std::vector<History>& histories) {
  std::vector<LazyList<Contest>::Item> contests;
  std::vector<std::optional<Suspicion>> suspicions;
  for (const History& history : histories) {
    const auto better = history.steps.back()->point.figures.at(history.metric).better;
    if (history.steps.size() < 2 || !better) continue;
    // Those under no suspicion are tested too, since the suspects were picked from among them all.
    const auto& suspicion = suspicions.emplace_back(suspicion_of(history));
    const size_t newest = suspicion ? suspicion->newest : history.steps.size() - 1;
    const auto point_at = [&](size_t index) {
      const auto step = history.steps.at(index);
      return Points::Item(step, &step->point);
    };
    contests.push_back(contest_between(point_at((suspicion ? suspicion->first : newest) - 1),
                                       point_at(newest), history.metric, *better));
  }
  const std::vector<Verdict> verdicts =
      verdicts_of({contests.size(), [&](size_t index) { return contests[index]; }}, kDefaultMargin);
  std::vector<OpenRegression> found;
  for (size_t index = 0; index < contests.size(); ++index) {
    const auto& suspicion = suspicions[index];
    if (!suspicion || (!suspicion->is_change_point && verdicts[index] != Verdict::slower)) continue;
    const Contest& contest = *contests[index];
    const History& history = *suspicion->history;
    const History::Step first = detached_step(history, suspicion->first);
    found.push_back(
        {detached_step(history, suspicion->first - 1).point, detached_step(history, suspicion->newest).point,
         contest.metric, contest.ratio(), first,
         differences(environment_of(database, *contest.base), environment_of(database, first.point))});
  }
  std::ranges::stable_sort(found, std::greater{}, [](const OpenRegression& regression) {
    return regression.first.point.example.position;
  });
  return found;
}

}  // namespace nightbench
