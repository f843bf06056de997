#include "views/comparison_tables.h"
#include "web/pages.h"
#include "web/parts.h"
#include "web/plot.h"

namespace nightbench {
namespace {

Html ratio_chart(const Comparison& comparison, const Table& table) {
  constexpr size_t kColumnsOfFigures = 5;  // after the metric's
  PlotAxis rows{"setting"};
  for (const std::vector<Cell>& row : table.rows) {
    std::vector<std::string> parts;
    for (const Cell& cell : std::span(row).first(row.size() - kColumnsOfFigures)) {
      if (cell.value) parts.push_back(cell.value->spelled());
    }
    rows.levels.push_back(join(parts, " "));
  }
  Plot plot(PlotKind::bars, rows, {"candidate against base", "%"});
  const auto percent = [](double ratio) { return 100 * (ratio - 1); };
  for (size_t row = 0; row < comparison.rows.size(); ++row) {
    const Ratio& ratio = comparison.ratios[row];
    const auto estimate = ratio.estimate();
    const auto interval = ratio.interval();
    if (estimate)
      plot.add("", "",
               {static_cast<double>(row), percent(*estimate),
                interval ? std::optional(Interval{percent(interval->low), percent(interval->high)})
                         : std::nullopt});
  }
  return plot.html();
}

Html comparison_view(const Visit& visit) {
  const Comparison comparison = visit.comparison();
  if (comparison.bases.empty() || comparison.candidates.empty())
    throw input_error("no result matches the {}", comparison.bases.empty() ? "base" : "candidate");
  const Table table = comparison_for_people(comparison, kDefaultMargin, nullptr);
  Grid grid = Grid::of(table);
  const std::vector<Verdict> verdicts = comparison.verdicts(kDefaultMargin);
  std::vector<std::vector<Html>> rows;
  for (const Verdict verdict : {Verdict::slower, Verdict::faster, Verdict::inconclusive, Verdict::same}) {
    for (size_t row = 0; row < verdicts.size(); ++row) {
      if (verdicts[row] == verdict)
        rows.emplace_back(std::move(grid.rows[row])).back() = badge(name_of(verdict));
    }
  }
  const Paging paging = visit.paging(rows.size(), 100);
  grid.rows = paging.of(rows);
  return grid.html() + pager(paging) + tag("div.notes", bullets(comparison_notes(comparison))) +
         ratio_chart(comparison, table) + tag("p", link_to({"/api/v1/compare", visit.address.query}, "JSON"));
}

}  // namespace

Page compare_page(const Visit& visit) {
  const Html form = filter_form(visit);
  if (visit.address.get("base") && visit.address.get("candidate"))
    return {"Compare", tag("h1", "Compare") + form + comparison_view(visit)};
  return {"Compare", tag("h1", "Compare") + form +
                         remark("Give two filters. Each point of the candidate is held against the point of "
                                "the base that has its setting and its hardware.")};
}

}  // namespace nightbench
