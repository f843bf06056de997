#include <algorithm>

#include "base/units.h"
#include "web/pages.h"
#include "web/parts.h"

namespace nightbench {
namespace {

// What was chosen and varies among the rows, and a default too where its own sweep has other values.
Params setting_among(const ResultRow& row, const std::vector<ResultRow>& rows,
                     const std::vector<std::string>& varying) {
  Params setting = chosen_params(row.params, row.source);
  if (varying.empty()) return setting;
  std::erase_if(setting, [&](const auto& entry) { return std::ranges::count(varying, entry.first) == 0; });
  for (const std::string& name : varying) {
    const auto own = row.params.find(name);
    if (own != row.params.end() && std::ranges::any_of(rows, [&](const ResultRow& other) {
          return other.sweep_id == row.sweep_id && Cell(lookup(other.params, name)).value != own->second;
        }))
      setting.insert(*own);
  }
  return setting;
}

Html result_rows(const Visit& visit, const std::vector<ResultRow>& rows) {
  constexpr size_t kMostColumns = 3;
  const std::vector<PointSummary> points = summarize_points(rows);
  const auto wanted = visit.address.get("metric");
  std::vector<std::string> metrics = wanted ? std::vector{*wanted} : headline_metrics(points);
  metrics.resize(std::min(metrics.size(), kMostColumns));
  add_quality_cost(metrics, points);
  const std::vector<std::string> varying = varying_parameters(points);
  Grid grid{{"result", "sweep", "setting", "machine", "status"}};
  for (const std::string& metric : metrics) {
    grid.figures.insert(grid.headings.size());
    grid.headings.push_back(metric);
  }
  for (const ResultRow& row : rows) {
    const Params setting = setting_among(row, rows, varying);
    Html status = badge(name_of(row.status));
    for (const Flag flag : row.flags) status += " " + badge(name_of(flag));
    if (row.superseded) status += " " + badge("superseded");
    if (row.retraction) status += " " + badge("retracted");
    std::vector<Html>& cells = grid.rows.emplace_back(
        std::vector<Html>{result_link(row.id.text), sweep_link(row.sweep_id, row.sweep_name),
                          tag("span.setting", shorten(describe(setting), 160)), row.machine_name, status});
    for (const std::string& name : metrics) {
      const auto metric = row.metrics.find(name);
      cells.emplace_back(
          metric == row.metrics.end() ? "" : format_quantity(metric->second.median, metric->second.unit));
    }
  }
  return grid.html();
}

Html results_view(const Visit& visit) {
  if (const auto metric = visit.address.get("metric")) check_metric_names(visit.database, {*metric});
  const Slice slice = visit.results();
  const Html turns =
      (visit.address.get("before") ? link_to(visit.address.with("before", ""), "Newest") : Html()) +
      (slice.next ? link_to(visit.address.with("before", std::to_string(*slice.next)), "Older") : Html());
  const char* none = slice.next ? "None of these results matches. There are older ones to search."
                     : visit.address.get("before") ? "No older result matches."
                                                   : "No result matches.";
  return (slice.rows.empty() ? tag("p.notice", none) : result_rows(visit, slice.rows)) +
         (turns.empty() ? Html() : tag("nav.pager", turns, {{"aria-label", "Pages"}}));
}

}  // namespace

Page explore_page(const Visit& visit) {
  const std::string view = visit.address.get("view").value_or("results");
  if (view != "results" && view != "points") throw input_error("view is results or points");
  const Address start = visit.address.with("before", "").with("page", "").with("view", "");
  const auto choice = [&](const char* label, const Address& address, bool current) {
    return tag("a", label,
               current ? Attributes{{"href", address.text()}, {"aria-current", "true"}}
                       : Attributes{{"href", address.text()}});
  };
  const Html downloads =
      link_to(Address{"/explore.csv"}.with("filter", start.get("filter").value_or("")), "Download CSV") +
      link_to({"/api/v1/" + view, start.query}, "JSON");
  const Html bar = tag("nav.views",
                       choice("Results", start, view == "results") +
                           choice("Points and charts", start.with("view", "points"), view == "points") +
                           tag("span.downloads", downloads),
                       {{"aria-label", "Views"}});
  return {"Explore", tag("h1", "Explore") + filter_form(visit) + bar +
                         (view == "results" ? results_view(visit) : point_sections(visit, visit.brief({})))};
}

}  // namespace nightbench
