#include <algorithm>
#include <cmath>

#include "views/summary_table.h"
#include "web/charts.h"
#include "web/parts.h"

namespace nightbench {
namespace {

// Those that have the metric, in the unit of the last of them.
struct Measured {
  std::vector<size_t> points;
  std::string unit;
  double least = HUGE_VAL;
  double most = -HUGE_VAL;
};

Measured measured_points(const PointAxes& axes, const std::string& metric) {
  Measured measured;
  for (const PointSummary& point : axes.points()) {
    if (point.figures.contains(metric)) measured.unit = point.figures.at(metric).unit;
  }
  for (size_t point = 0; point < axes.points().size(); ++point) {
    const auto& figures = axes.points()[point].figures;
    if (!figures.contains(metric) || figures.at(metric).unit != measured.unit) continue;
    measured.points.push_back(point);
    measured.least = std::min(measured.least, figures.at(metric).median);
    measured.most = std::max(measured.most, figures.at(metric).median);
  }
  return measured;
}

// With no axis, each hardware class is a bar.
Html hardware_bars(const PointAxes& axes, const Measured& measured, const PlotAxis& y) {
  Plot plot(PlotKind::bars, axes.hardware().as_categories(), y);
  for (const size_t point : measured.points)
    plot.add("", "", axes.mark(point, static_cast<double>(axes.hardware().level_of[point]), y.name));
  return plot.html();
}

// Points that ended ok without the metric measure something else.
bool spans_levels(const PointAxes& axes, const PointAxis& axis, const std::string& metric) {
  std::set<size_t> levels;
  for (size_t point = 0; point < axes.points().size(); ++point) {
    const PointSummary& summary = axes.points()[point];
    if (summary.ok.empty() || summary.figures.contains(metric)) levels.insert(axis.level_of[point]);
  }
  return levels.size() > 1;
}

Html heat_cell(const PointSummary& point, const std::string& metric, const Measured& measured, double unit) {
  constexpr double kDarkest = 6;
  const auto figure = point.figures.find(metric);
  const Address result = result_address(result_of(point));
  if (figure == point.figures.end() || figure->second.unit != measured.unit)
    return tag("td.unmeasured",
               link_to(result, point.ok.empty() ? name_of(point.statuses.begin()->first) : "none"));
  const double range = measured.most - measured.least;
  const double shade =
      range > 0 ? std::round(kDarkest * (figure->second.median - measured.least) / range) : 0;
  return tag(fmt::format("td.shade{:.0f}", shade),
             link_to(result, format_number(figure->second.median / unit)),
             {{"title", figure_text(figure->second)}});
}

}  // namespace

Html metric_chart(const PointAxes& axes, const std::string& metric) {
  const Measured measured = measured_points(axes, metric);
  const PlotAxis y{metric, plotted_unit(metric, measured.unit)};
  if (measured.points.size() < (y.unit == "share" ? 1U : 2U)) return {};
  if (axes.list().empty()) return hardware_bars(axes, measured, y);
  const auto numeric = std::ranges::find_if(axes.list(), [&](const PointAxis& axis) {
    return axis.is_numeric() && (axis.levels.size() > 2 || axes.list().size() == 1);
  });
  const bool lines = numeric != axes.list().end();
  const PointAxis& x = lines ? *numeric : axes.list().front();
  Plot plot(lines ? PlotKind::lines : PlotKind::bars, lines ? x.as_numbers() : x.as_categories(), y);
  const std::vector<Placement> places = axes.place({x.name}, lines ? kPlotColours : 4);
  for (const Placement& place : places) plot.name_series(place.series);
  for (const size_t point : measured.points) {
    const size_t level = x.level_of[point];
    plot.add(places[point].panel, places[point].series,
             axes.mark(point, lines ? x.numbers[level] : static_cast<double>(level), metric));
  }
  return plot.html();
}

Html heat_map(const PointAxes& axes, const std::string& metric) {
  constexpr size_t kMostLevels = 32;
  constexpr size_t kMostMaps = 12;
  const Measured measured = measured_points(axes, metric);
  if (axes.list().size() != 2 || axes.list()[0].levels.size() > kMostLevels ||
      axes.hardware().levels.size() > kMostMaps || measured.points.size() < 2)
    return {};
  const PointAxis& down = axes.list()[0];
  const PointAxis& across = axes.list()[1];
  if (!spans_levels(axes, down, metric) || !spans_levels(axes, across, metric)) return {};
  const Quantity unit = shown_unit(measured.most, plotted_unit(metric, measured.unit));
  std::map<size_t, std::map<std::pair<size_t, size_t>, size_t>> maps;
  for (size_t point = 0; point < axes.points().size(); ++point)
    maps[axes.hardware().level_of[point]][{down.level_of[point], across.level_of[point]}] = point;
  Html figures;
  for (const auto& [hardware, cells] : maps) {
    Html levels = tag("th", down.name, {{"scope", "col"}});
    for (const std::string& level : across.levels) levels += tag("th", level, {{"scope", "col"}});
    Html rows =
        tag("tr", tag("td") + tag("th", across.name, {{"colspan", std::to_string(across.levels.size())}})) +
        tag("tr", levels);
    for (size_t row = 0; row < down.levels.size(); ++row) {
      Html line = tag("th", down.levels[row], {{"scope", "row"}});
      for (size_t column = 0; column < across.levels.size(); ++column) {
        const auto cell = cells.find({row, column});
        line += cell == cells.end() ? tag("td")
                                    : heat_cell(axes.points()[cell->second], metric, measured, unit.amount);
      }
      rows += tag("tr", line);
    }
    figures +=
        tag("figure", (maps.size() > 1 ? tag("figcaption", axes.hardware().levels[hardware]) : Html()) +
                          tag("div.scroll", tag("table.heat", rows)));
  }
  return tag(maps.size() > 1 ? "div.panels.several" : "div.panels", figures) +
         remark(fmt::format("Medians of {} ({}). Darker is higher.", metric, unit.unit));
}

}  // namespace nightbench
