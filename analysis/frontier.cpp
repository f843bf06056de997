#include "analysis/frontier.h"

#include <cmath>

#include "analysis/compare.h"
#include "analysis/verdicts.h"

namespace nightbench {

std::vector<Frontier> frontiers_of(const Points& points, const std::string& first, const std::string& second,
                                   std::optional<Better> better) {
  using Costs = std::pair<double, double>;
  std::map<std::vector<std::string>, std::multimap<Costs, size_t>> comparable;
  for (size_t index = 0; index < points.size(); ++index) {
    const Points::Item item = points.at(index);
    const PointSummary& point = *item;
    if (!point.figures.contains(first) || !point.figures.contains(second) ||
        failing_share(point) > kMostFailing)
      continue;
    const auto cost = [&](const std::string& metric) {
      const Figure& figure = point.figures.at(metric);
      return direction_of(metric, figure.better, better) == Better::lower ? figure.median : -figure.median;
    };
    const bool is_scored = point.quality && (is_scored_metric(first) || is_scored_metric(second));
    comparable[{point.example.hardware_class.text, is_scored ? point.quality->reference : "",
                point.figures.at(first).unit, point.figures.at(second).unit}]
        .emplace(Costs(cost(first), cost(second)), index);
  }
  return mapped(comparable, [](const auto& entry) {
    Frontier frontier;
    Costs last(HUGE_VAL, HUGE_VAL);
    for (const auto& [costs, index] : entry.second) {
      const bool is_best = costs.second < last.second || costs == last;
      (is_best ? frontier.best : frontier.beaten).push_back(index);
      if (is_best) last = costs;
    }
    return frontier;
  });
}

}  // namespace nightbench
