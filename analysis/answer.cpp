#include "analysis/answer.h"

#include <cmath>

#include "analysis/filter.h"
#include "analysis/percentiles.h"
#include "analysis/ratio.h"
#include "base/json.h"
#include "storage/sweeps.h"
#include "sweeps/commit_ranges.h"

namespace nightbench {
namespace {

constexpr size_t kMostRivalsNamed = 5;
constexpr double kReachOfMedian = 1.96 * 1.25;  // of its 95% interval, in standard errors of a mean

bool is_usable(const Goal& goal, const PointSummary& point) {
  size_t run = 0;
  for (const auto& [status, count] : point.statuses)
    run += status == Status::skipped || status == Status::cancelled ? 0 : count;
  const size_t measured = lookup(point.figures, goal.metric).value_or(Figure{}).trials;
  return is_reliable(measured, run - measured);
}

bool meets(const Goal& goal, const PointSummary& point) {
  return is_usable(goal, point) && limits_broken_by(goal, point).empty();
}

// By how much of its bound the point misses the limit that it misses most.
double shortfall(const Goal& goal, const PointSummary& point) {
  double most = 0;
  for (const Limit& limit : limits_broken_by(goal, point)) {
    const auto figure = lookup(point.figures, limit.metric);
    most = std::max(most, !figure ? HUGE_VAL
                                  : std::abs(figure->median - limit.bound) /
                                        (limit.bound == 0 ? 1 : std::abs(limit.bound)));
  }
  return most;
}

class AnswerFinder {
 public:
  AnswerFinder(const Goal& goal, Params per, std::vector<ResultRow> rows)
      : goal_(goal), answer_{std::move(per), summarize_points(rows)} {
    std::erase_if(rows, [](const ResultRow& row) { return !row.traits.confirms; });
    fresh_ = summarize_points(std::move(rows));
    std::ranges::sort(fresh_, std::greater{}, [](const PointSummary& point) {
      return std::pair(point.trials(), point.example.position);
    });
    for (size_t index = 0; index < answer_.points.size(); ++index) {
      if (is_usable(goal, answer_.points[index])) ranked_.push_back(index);
    }
    std::ranges::stable_sort(ranked_, std::greater{},
                             [&](size_t index) { return merit(answer_.points[index]); });
  }

  Answer find() && {
    choose();
    if (answer_.choice) {
      find_rivals();
    } else {
      answer_.nearest = ranked_;
      std::ranges::stable_sort(answer_.nearest, {},
                               [&](size_t index) { return shortfall(goal_, answer_.points[index]); });
      answer_.nearest.resize(std::min<size_t>(answer_.nearest.size(), 3));
    }
    return std::move(answer_);
  }

 private:
  double merit(const PointSummary& point) const {
    return (goal_.better == Better::higher ? 1 : -1) * point.figures.at(goal_.metric).median;
  }

  bool is_refuted(const PointSummary& point) const {
    return std::ranges::any_of(fresh_, [&](const PointSummary& fresh) {
      return fresh.example.point_id == point.example.point_id && fresh.trials() >= kConfirmingTrials &&
             !meets(goal_, fresh);
    });
  }

  // A point that the scheduler chose comes before one that only looks good, and may have been lucky.
  void choose() {
    for (const PointSummary& fresh : fresh_) {
      if (!meets(goal_, fresh)) continue;
      const auto has_its_trials = [&](const PointSummary& point) {
        return std::ranges::count(point.ok, fresh.ok.front()->id, &ResultRow::id) > 0;
      };
      const auto own = std::ranges::find_if(answer_.points, has_its_trials);
      answer_.is_confirmed = fresh.figures.at(goal_.metric).trials >= kConfirmingTrials;
      if (!answer_.is_confirmed && !meets(goal_, *own)) continue;
      answer_.choice = static_cast<size_t>(own - answer_.points.begin());
      answer_.evidence = answer_.is_confirmed ? fresh : *own;
      return;
    }
    // Of many points with few trials, some meet a limit only by luck, so one with room to spare comes first.
    const auto deviations = mapped(goal_.limits, [&](const Limit& limit) { return noise(limit.metric); });
    for (const bool needs_room : {true, false}) {
      for (const size_t index : ranked_) {
        const PointSummary& point = answer_.points[index];
        if (!meets(goal_, point) || is_refuted(point) || (needs_room && !has_room(point, deviations)))
          continue;
        answer_.choice = index;
        answer_.evidence = point;
        return;
      }
    }
  }

  bool has_room(const PointSummary& point, const std::vector<double>& deviations) const {
    for (size_t index = 0; index < goal_.limits.size() && point.trials() < kTrialsForInterval; ++index) {
      const Limit& limit = goal_.limits[index];
      const double value = point.figures.at(limit.metric).median;
      const double reach = kReachOfMedian * deviations[index] * std::abs(value) /
                           std::sqrt(static_cast<double>(point.trials()));
      if (!limit.holds(value - reach) || !limit.holds(value + reach)) return false;
    }
    return true;
  }

  // As a share of a figure. A search measures most points once, so all points' trials show it together. It
  // follows from the median gap between two trials, which a few disturbed ones do not widen.
  double noise(const std::string& metric) const {
    constexpr double kDeviationsInAGap = 0.954;
    if (is_scored_metric(metric)) return 0;
    std::vector<double> gaps;
    for (const size_t index : ranked_) {
      const PointSummary& point = answer_.points[index];
      const double middle = lookup(point.figures, metric).value_or(Figure{}).median;
      const std::vector<TrialValue> trials =
          middle == 0 ? std::vector<TrialValue>() : trials_of(point, metric);
      for (size_t trial = 1; trial < trials.size(); ++trial)
        gaps.push_back(std::abs((trials[trial].value - trials[trial - 1].value) / middle));
    }
    return gaps.empty() ? HUGE_VAL : median(gaps) / kDeviationsInAGap;
  }

  // Of a point that is behind the choice. Their own intervals decide, if both have one.
  bool may_be_as_good(const PointSummary& point, double deviation) const {
    const Figure& own = answer_.evidence.figures.at(goal_.metric);
    const Figure& other = point.figures.at(goal_.metric);
    const double lead = merit(answer_.evidence) - merit(point);
    if (lead <= kNegligibleShare * std::abs(own.median)) return true;
    if (own.interval && other.interval)
      return own.interval->low <= other.interval->high && other.interval->low <= own.interval->high;
    const double error =
        deviation * std::sqrt(1 / static_cast<double>(own.trials) + 1 / static_cast<double>(other.trials));
    return own.median != 0 && lead <= kReachOfMedian * error * std::abs(own.median);
  }

  void find_rivals() {
    const double own = merit(answer_.evidence);
    const double deviation = noise(goal_.metric);
    for (const size_t index : ranked_) {
      const PointSummary& point = answer_.points[index];
      if (index == answer_.choice) continue;
      if (meets(goal_, point) && !is_refuted(point)) {
        if (may_be_as_good(point, deviation) && answer_.ties.size() < kMostRivalsNamed)
          answer_.ties.push_back(index);
      } else if (!answer_.unlimited && !meets(goal_, point) &&
                 merit(point) > own + kNegligibleShare * std::abs(own)) {
        answer_.unlimited = index;
      }
    }
    double best = own + kNegligibleShare * std::abs(own);
    for (size_t index = 0; index < answer_.points.size(); ++index) {
      const PointSummary& point = answer_.points[index];
      if (!point.figures.contains(goal_.metric) || merit(point) <= best ||
          !limits_broken_by(goal_, point).empty() || (is_usable(goal_, point) && !is_refuted(point)))
        continue;
      best = merit(point);
      answer_.unreliable = index;
    }
  }

  const Goal& goal_;
  Answer answer_;
  std::vector<PointSummary> fresh_;  // of confirming trials alone; the fullest first
  std::vector<size_t> ranked_;       // the usable points, the best first
};

std::vector<GateRow> gate_rows(const std::shared_ptr<const Plan>& plan, const std::vector<ResultRow>& rows) {
  GateTally tally(plan);
  for (const ResultRow& row : rows) {
    const auto point = plan->find(row.point_id);
    if (!point || row.superseded || row.hardware_class.empty()) continue;
    GateTrial trial{row.status};
    for (const auto& [name, metric] : row.metrics) {
      if (row.is_ok()) trial.figures[name] = {metric.median, metric.unit, row.better(name)};
    }
    tally.add(row.hardware_class.text, static_cast<uint32_t>(*point), static_cast<int>(row.trial.value_or(0)),
              std::move(trial));
  }
  std::vector<GateRow> all;
  for (const GateTally::PairKey& pair : tally.pairs())
    std::ranges::move(tally.rows_of(pair), std::back_inserter(all));
  return all;
}

}  // namespace

std::vector<Limit> limits_broken_by(const Goal& goal, const PointSummary& point) {
  std::vector<Limit> broken = goal.limits;
  std::erase_if(broken, [&](const Limit& limit) {
    const auto figure = lookup(point.figures, limit.metric);
    return figure && limit.holds(figure->median) && (limit.unit.empty() || limit.unit == figure->unit);
  });
  return broken;
}

std::vector<Answer> answers_to(const Goal& goal, std::vector<ResultRow> rows) {
  std::map<std::pair<ClassId, std::string>, std::vector<ResultRow>> cells;
  for (ResultRow& row : rows) {
    if (!row.superseded && !row.hardware_class.empty() && !was_called_off(row))
      cells[{row.hardware_class, to_json_text(goal.cell_of(row.params, row.traits.model_mapping))}].push_back(
          std::move(row));
  }
  std::vector<Answer> answers;
  for (auto& [key, own] : cells) {
    Params per = goal.cell_of(own.front().params, std::nullopt);
    answers.push_back(AnswerFinder(goal, std::move(per), std::move(own)).find());
  }
  std::ranges::stable_sort(answers, [&](const Answer& a, const Answer& b) {
    const ClassId& first = a.points.front().example.hardware_class;
    const ClassId& second = b.points.front().example.hardware_class;
    if (first != second) return first < second;
    return std::ranges::lexicographical_compare(a.per, b.per, [](const auto& x, const auto& y) {
      return x.first != y.first ? x.first < y.first : parameter_less(x.first, &x.second, &y.second);
    });
  });
  return answers;
}

bool SweepAnswer::gate_fails() const {
  return definition.gate && (gate.empty() || std::ranges::any_of(gate, [](const GateRow& row) {
                               return row.verdict > GateVerdict::undecided ||
                                      (row.verdict == GateVerdict::undecided && !row.could_fail);
                             }));
}

std::optional<SweepAnswer> answer_of(Sqlite& database, const SweepId& sweep) {
  const Transaction snapshot(database);
  auto submission = load_submission(database, sweep);
  const auto may_ask = [](const std::string& text) {
    return text.find("goal") != std::string::npos || text.find("gate") != std::string::npos;
  };
  if (!submission || (!may_ask(submission->text) && std::ranges::none_of(submission->sets, may_ask)))
    return std::nullopt;
  SweepAnswer found{*submission, definition_of(*submission),
                    sweep_progress(database, sweep).value().finished_at.has_value()};
  if (!found.definition.goal && !found.definition.gate) return std::nullopt;
  std::vector<ResultRow> rows = Filter(database, "").select(database, sweep);
  add_percentiles(database, rows, found.definition.named_metrics());
  if (const auto& goal = found.definition.goal) {
    found.answers = answers_to(*goal, std::move(rows));
  } else {
    found.plan = std::make_shared<const Plan>(found.definition);
    found.gate = gate_rows(found.plan, rows);
  }
  return found;
}

}  // namespace nightbench
