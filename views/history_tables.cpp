#include "views/history_tables.h"

#include <algorithm>

#include "base/json.h"
#include "base/units.h"
#include "views/summary_table.h"

namespace nightbench {
namespace {

const History::Change* change_at(const History& history, size_t step) {
  const auto found =
      std::ranges::find(history.changes, step, [](const History::Change& change) { return change.at.step; });
  return found == history.changes.end() ? nullptr : &*found;
}

}  // namespace

std::pair<bool, size_t> interest_of(const History& history) {
  return {!history.changes.empty(), history.steps.size()};
}

void put_changed_first(std::vector<History>& histories) {
  std::ranges::stable_sort(histories, std::greater{}, interest_of);
}

std::string step_label(const History& history, size_t index) {
  const History::Step step = *history.steps.at(index);
  const std::string commit = commit_text(step.point.example);
  if (history.axis == HistoryAxis::commit && !commit.empty()) return shorten(commit, 24);
  return step.time.empty() ? "sweep " + step.point.example.sweep_id.text : step.time.substr(0, 16) + "Z";
}

std::string change_text(const History& history, const History::Change& change) {
  const ChangePoint& at = change.at;
  const auto better = history.steps.back()->point.figures.at(history.metric).better;
  const auto list = [](const std::vector<Difference>& changed) {
    auto texts = mapped(changed, &Difference::text);
    return join(texts, "; ");
  };
  std::string text =
      fmt::format("At {}: {} -> {}", step_label(history, at.step), format_quantity(at.before, history.unit),
                  format_quantity(at.after, history.unit));
  if (at.before > 0) text += fmt::format(" ({:+.1f}%)", 100 * (at.after / at.before - 1));
  if (better) text += (at.after > at.before) == (better == Better::higher) ? ", better" : ", worse";
  text += change.differences.empty() ? ". Nothing that is recorded changed there."
                                     : ". Changed there: " + list(change.differences) + ".";
  return change.nearby.empty() ? text : text + " Within two steps: " + list(change.nearby) + ".";
}

std::string no_change_text(const History& history) {
  return fmt::format(
      "No change point in {}{}.", counted(history.steps.size(), "step"),
      history.steps.size() < 4   ? "; finding one takes 4, and compare holds two against each other"
      : history.steps.size() < 8 ? "; so few can hide one, and compare holds two against each other"
                                 : "");
}

Table steps_for_people(const History& history) {
  Table table{{"commit", "time", history.metric, "trials", "remarks"}, {}};
  for (size_t index = 0; index < history.steps.size(); ++index) {
    const History::Step step = *history.steps.at(index);
    const Figure& figure = step.point.figures.at(history.metric);
    const std::string remarks = remarks_on(step.point);
    table.rows.push_back({commit_text(step.point.example), step.time.substr(0, 16), figure_text(figure),
                          figure.trials,
                          change_at(history, index) == nullptr ? remarks
                          : remarks.empty()                    ? "change"
                                                               : "change, " + remarks});
  }
  return table;
}

Table steps_for_programs(const History& history, size_t number, size_t first, size_t most) {
  const std::vector<std::string> copied = {"code_commit", "code_dirty",     "series_id",
                                           "sweep_id",    "hardware_class", "checkpoint_sha256"};
  Table table{{"history", "step", "time", "metric", "unit", "median", "low", "high", "trials", "flags",
               "change_point", "level_before", "level_after", "changed", "changed_nearby", "params"},
              {}};
  table.columns.insert(table.columns.end(), copied.begin(), copied.end());
  table.columns.emplace_back("too_few_samples");
  for (size_t index = first; index < history.steps.size() && index - first < most; ++index) {
    const History::Step step = *history.steps.at(index);
    const Figure& figure = step.point.figures.at(history.metric);
    const History::Change* change = change_at(history, index);
    const bool changed = change != nullptr;
    std::vector<Cell>& row = table.rows.emplace_back(std::vector<Cell>{
        number, index, Cell::text(step.time), history.metric, history.unit, figure.median,
        Cell::low(figure.interval), Cell::high(figure.interval), figure.trials,
        Cell::nested(to_json_text(step.point.flags)), changed, changed ? Cell(change->at.before) : Cell(),
        changed ? Cell(change->at.after) : Cell(),
        changed ? Cell::nested(to_json_text(change->differences)) : Cell(),
        changed ? Cell::nested(to_json_text(change->nearby)) : Cell(),
        Cell::nested(to_json_text(step.point.example.params))});
    for (const std::string& column : copied) row.push_back(Cell(step.point.example.column(column)));
    row.emplace_back(figure.has_too_few_samples);
  }
  return table;
}

Table steps_for_programs(const std::vector<History>& histories) {
  Table table = steps_for_programs({}, 0, 0, 0);
  for (size_t number = 0; number < histories.size(); ++number)
    std::ranges::move(steps_for_programs(histories[number], number, 0, SIZE_MAX).rows,
                      std::back_inserter(table.rows));
  return table;
}

}  // namespace nightbench
