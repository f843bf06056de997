#include "web/axes.h"

#include <algorithm>
#include <numeric>

#include "views/brief_text.h"
#include "views/summary_table.h"

namespace nightbench {
namespace {

constexpr const char* kNotSet = "(not set)";

std::string parameter_unit(const std::string& name) {
  static const std::map<std::string, std::string> units = {{"batch", "sequences"},
                                                           {"prompt_len", "tokens"},
                                                           {"new_tokens", "tokens"},
                                                           {"max_sequence_len", "tokens"},
                                                           {"dynamic_length_multiplier", "tokens"},
                                                           {"budget", "steps a token"},
                                                           {"forced_k", "experts"},
                                                           {"warmup", "generations"},
                                                           {"repeats", "generations"},
                                                           {"threads", "count"},
                                                           {"request_rate", "requests/s"},
                                                           {"concurrency", "requests"}};
  return lookup(units, name).value_or("as set");
}

// `values` are by point. Sweeps go in the order of their first points.
PointAxis axis_of(const std::string& name, const std::vector<std::optional<Value>>& values,
                  bool is_parameter) {
  const auto spelling = [](const std::optional<Value>& value) { return value ? value->spelled() : kNotSet; };
  std::map<std::string, size_t> places;
  std::vector<std::optional<Value>> levels;
  for (const auto& value : values) {
    if (places.emplace(spelling(value), 0).second) levels.push_back(value);
  }
  if (is_parameter)
    std::ranges::stable_sort(levels, [&](const auto& a, const auto& b) { return field_less(name, a, b); });
  PointAxis axis{name};
  for (const auto& level : levels) {
    places[spelling(level)] = axis.levels.size();
    axis.levels.push_back(spelling(level));
    if (level && level->is_number()) axis.numbers.push_back(level->number());
  }
  if (axis.numbers.size() < levels.size()) axis.numbers.clear();
  for (const auto& value : values) axis.level_of.push_back(places.at(spelling(value)));
  return axis;
}

// In git's order where that is recorded, and otherwise in the order in which they first ran.
PointAxis commit_axis(const std::string& name, const std::vector<std::optional<Value>>& values,
                      const std::vector<PointSummary>& points) {
  std::vector<size_t> order(points.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](size_t index) {
    const PointSummary& point = points[index];
    return std::pair(point.example.commit_number,
                     point.ok.empty() ? point.example.position : point.ok.front()->position);
  });
  PointAxis axis = axis_of(name, mapped(order, [&](size_t index) { return values[index]; }), false);
  const std::vector<size_t> levels = axis.level_of;
  for (size_t place = 0; place < order.size(); ++place) axis.level_of[order[place]] = levels[place];
  return axis;
}

bool follows(const PointAxis& axis, const PointAxis& leader) {
  std::map<size_t, size_t> seen;
  for (size_t point = 0; point < axis.level_of.size(); ++point) {
    if (seen.emplace(leader.level_of[point], axis.level_of[point]).first->second != axis.level_of[point])
      return false;
  }
  return true;
}

void append_setting(std::string& label, const PointAxis& axis, size_t point) {
  if (const std::string& level = axis.levels[axis.level_of[point]]; level != kNotSet)
    label += fmt::format("{}{}={}", label.empty() ? "" : " ", axis.name, level);
}

}  // namespace

PlotAxis PointAxis::as_numbers() const {
  // Levels such as 1, 2, 4 and 8 are then evenly spaced.
  const bool grows = numbers.size() > 2 && numbers[0] > 0 && numbers.back() >= 8 * numbers[0] &&
                     numbers.back() - numbers[numbers.size() - 2] > 2 * (numbers[1] - numbers[0]);
  return {.name = name, .unit = parameter_unit(name), .logarithmic = grows, .ticks_at_marks = true};
}

PointAxes::PointAxes(const std::vector<PointSummary>& points)
    : points_(points), labels_(setting_labels(points)) {
  std::vector<std::optional<Value>> values;
  for (const PointSummary& point : points) values.emplace_back(hardware_label(point.example));
  hardware_ = axis_of("hardware", values, true);
  const Table table = label_table(points);
  for (size_t column = 0; column < table.columns.size(); ++column) {
    const std::string& name = table.columns[column];
    values.clear();
    for (const std::vector<Cell>& row : table.rows) values.push_back(row[column].value);
    if (is_any_of(name, "commit", "commit hash")) {
      list_.push_back(commit_axis(name, values, points));
    } else if (name != "hardware") {
      list_.push_back(axis_of(name, values, name != "sweep"));
    }
  }
  std::ranges::stable_sort(list_, std::greater{}, [](const PointAxis& axis) { return axis.levels.size(); });
  std::vector<PointAxis> leaders;
  for (PointAxis& axis : list_) {
    if (!follows(axis, hardware_) &&
        std::ranges::none_of(leaders, [&](const PointAxis& leader) { return follows(axis, leader); }))
      leaders.push_back(std::move(axis));
  }
  list_ = std::move(leaders);
}

std::vector<Placement> PointAxes::place(const std::set<std::string>& shown, size_t most_series) const {
  std::vector<Placement> places(points_.size());
  for (const PointAxis& axis : list_) {
    if (shown.contains(axis.name)) continue;
    std::set<std::pair<std::string, size_t>> series;
    for (size_t point = 0; point < places.size(); ++point)
      series.emplace(places[point].series, axis.level_of[point]);
    for (size_t point = 0; point < places.size(); ++point)
      append_setting(series.size() <= most_series ? places[point].series : places[point].panel, axis, point);
  }
  for (size_t point = 0; point < places.size() && hardware_.levels.size() > 1; ++point)
    places[point].panel +=
        (places[point].panel.empty() ? "" : " on ") + hardware_.levels[hardware_.level_of[point]];
  return places;
}

Mark PointAxes::mark(size_t point, double x, const std::string& metric) const {
  const Figure& figure = points_[point].figures.at(metric);
  const std::string remarks = remarks_on(points_[point]);
  return {x, figure.median, figure.interval,
          fmt::format("{}; {}{}{}", labels_[point], counted(figure.trials, "trial"),
                      remarks.empty() ? "" : "; ", remarks),
          result_of(points_[point])};
}

std::string result_of(const PointSummary& point) {
  return point.typical.empty() ? point.example.id.text : point.typical.text;
}

}  // namespace nightbench
