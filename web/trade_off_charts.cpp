#include "analysis/frontier.h"
#include "views/brief_text.h"
#include "web/charts.h"

namespace nightbench {
namespace {

Html frontier_chart(const PointAxes& axes, const std::string& speed, const std::string& cost) {
  const std::vector<PointSummary>& points = axes.points();
  const std::vector<Frontier> frontiers = frontiers_of(points, speed, cost);
  if (std::ranges::none_of(frontiers, [](const Frontier& frontier) { return frontier.best.size() > 1; }))
    return {};
  const auto& example = points[frontiers.front().best.front()].figures;
  Plot plot(PlotKind::dots, {cost, plotted_unit(cost, example.at(cost).unit)},
            {speed, plotted_unit(speed, example.at(speed).unit)});
  for (const Frontier& frontier : frontiers) {
    const PointSummary& first = points[frontier.best.front()];
    if (first.figures.at(cost).unit != example.at(cost).unit ||
        first.figures.at(speed).unit != example.at(speed).unit)
      continue;
    const std::string against =
        is_scored_metric(cost) && first.quality ? ", against " + first.quality->reference_model : "";
    const std::string panel = frontiers.size() > 1 ? hardware_label(first.example) + against : "";
    const auto mark = [&](size_t point) {
      return axes.mark(point, points[point].figures.at(cost).median, speed);
    };
    for (const size_t point : frontier.best) {
      Mark labelled = mark(point);
      labelled.label = axes.labels()[point];
      plot.add(panel, "the frontier", std::move(labelled));
    }
    for (const size_t point : frontier.beaten) plot.add(panel, "beaten in both", mark(point));
  }
  return plot.html();
}

}  // namespace

Html trade_off_charts(const PointAxes& axes, const std::string& metric) {
  // Of each kind, the first that the points have.
  static const std::vector<std::vector<std::string>> costs = {
      {kQualityKl},
      {"decode.max_vram", "serving.vram", "peak_memory_bytes"},
      {"decode.efficiency", "serving.efficiency"},
      {"ttft", "prefill.latency"}};
  const auto is_ranked = [&](const std::string& name) {
    bool has_it = false;
    for (const PointSummary& point : axes.points()) {
      const auto figure = point.figures.find(name);
      if (figure != point.figures.end() && !figure->second.better) return false;
      has_it = has_it || figure != point.figures.end();
    }
    return has_it;
  };
  Html charts;
  for (const std::vector<std::string>& kind : is_ranked(metric) ? costs : decltype(costs)()) {
    if (const auto cost = std::ranges::find_if(kind, is_ranked); cost != kind.end() && *cost != metric)
      charts += frontier_chart(axes, metric, *cost);
  }
  return charts;
}

}  // namespace nightbench
