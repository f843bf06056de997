#include <algorithm>

#include "views/summary_table.h"
#include "web/charts.h"
#include "web/pages.h"
#include "web/parts.h"
#include "web/serving_charts.h"

namespace nightbench {
namespace {

Html points_table(const Visit& visit, const std::vector<PointSummary>& all,
                  const std::vector<std::string>& metrics) {
  const Paging paging = visit.paging(all.size(), 100);
  const std::vector<PointSummary> points = paging.of(all);
  Grid grid = Grid::of(summary_table(points, metrics, TableFormat::table, all));
  grid.headings.emplace_back("a trial");
  for (size_t row = 0; row < points.size(); ++row)
    grid.rows[row].push_back(result_link(result_of(points[row])));
  return grid.html() + pager(paging) + tag("div.notes", bullets(summary_notes(all)));
}

}  // namespace

Html point_sections(const Visit& visit, const Brief& brief, bool has_serving_charts) {
  constexpr size_t kMostMetricsCharted = 4;
  if (!brief.whole)
    return tag(
        "p.notice",
        fmt::format(
            "A page sums up at most {} results. For a best setting and charts, choose fewer with a filter.",
            kMostResultsAtOnce));
  if (brief.points.empty())
    return tag("p.notice", visit.filter().empty() ? "There is no result yet." : "No result matches.");
  std::vector<std::string> metrics =
      visit.address.get("metric") ? std::vector<std::string>{} : headline_metrics(brief.points);
  std::erase(metrics, brief.metric);
  if (!brief.metric.empty()) metrics.insert(metrics.begin(), brief.metric);
  std::vector<std::string> charted = metrics;
  std::erase_if(charted, [&](const std::string& name) {
    return name != brief.metric && (name.starts_with("quality.") || name.starts_with("cost."));
  });
  charted.resize(std::min(charted.size(), kMostMetricsCharted));
  add_quality_cost(metrics, brief.points);
  Html table = section("Points", points_table(visit, brief.points, metrics));
  if (visit.address.get("page")) return table;
  const PointAxes axes(brief.points);
  Html charts;
  for (const std::string& metric : charted)
    charts += is_charted_by_policy(axes, metric) ? Html() : metric_chart(axes, metric);
  return (has_serving_charts ? Html() : serving_charts(visit.database, axes)) +
         section("Charts", side_by_side(charts)) +
         section("Trade-offs", side_by_side(trade_off_charts(axes, brief.metric))) +
         section("Heat map", heat_map(axes, brief.metric)) + experiment_charts(visit.database, axes) + table;
}

}  // namespace nightbench
