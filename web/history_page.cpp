#include <algorithm>

#include "views/history_tables.h"
#include "views/summary_table.h"
#include "web/axes.h"
#include "web/pages.h"
#include "web/parts.h"

namespace nightbench {
namespace {

Html history_article(const History& history, const std::string& setting) {
  PlotAxis x{history.axis == HistoryAxis::commit ? "commit, oldest first" : "sweep, by its start in UTC"};
  for (size_t step = 0; step < history.steps.size(); ++step) x.levels.push_back(step_label(history, step));
  Plot plot(PlotKind::lines, x, {history.metric, plotted_unit(history.metric, history.unit)});
  for (size_t step = 0; step < history.steps.size(); ++step) {
    const PointSummary point = history.steps.at(step)->point;
    const Figure& figure = point.figures.at(history.metric);
    const std::string remarks = remarks_on(point);
    plot.add("", "",
             {static_cast<double>(step), figure.median, figure.interval,
              counted(figure.trials, "trial") + (remarks.empty() ? "" : "; " + remarks), result_of(point)});
  }
  Html changes;
  for (const History::Change& change : history.changes) {
    plot.add_rule(static_cast<double>(change.at.step) - 0.5);
    changes += tag("li", Html(change_text(history, change)) + " " +
                             result_link(result_of(history.steps.at(change.at.step)->point)));
  }
  return tag("section.history",
             tag("h2", history.metric + (setting.empty() ? "" : " at " + shorten(setting, 120))) +
                 remark(point_title(history.steps.back()->point)) + plot.html() +
                 (changes.empty() ? remark(no_change_text(history)) : tag("ul.changes", changes)));
}

}  // namespace

Page history_page(const Visit& visit) {
  Histories histories = visit.histories();
  const size_t single =
      std::erase_if(histories.list, [](const History& history) { return history.steps.size() < 2; });
  const Paging paging = visit.paging(histories.list.size(), 6);
  Html body = tag("h1", "History") + filter_form(visit);
  if (!histories.whole)
    body +=
        tag("p.notice",
            fmt::format(
                "This goes back at most {} results. A narrower filter, or nightbench history, goes further.",
                kMostResultsAtOnce));
  if (histories.list.empty() && histories.whole)
    body += tag("p.notice", single == 0 ? "No result that ended ok matches."
                                        : "Nothing here has run twice. A series gets a history once it has "
                                          "run at two commits, or in two sweeps.");
  const std::vector<History> shown = paging.of(histories.list);
  auto newest = mapped(shown, [&](const History& history) { return history.steps.back()->point; });
  const std::vector<std::string> varying = varying_parameters(newest);
  for (const History& history : shown) {
    Params setting = history.steps.back()->point.example.params;
    std::erase_if(setting, [&](const auto& entry) {
      return entry.first == "commit" || std::ranges::count(varying, entry.first) == 0;
    });
    body += history_article(history, setting.empty() ? "" : describe(setting));
  }
  if (single > 0 && !histories.list.empty())
    body += remark(fmt::format("Left out: {} that ran only once.", counted(single, "setting")));
  return {"History", body + pager(paging)};
}

}  // namespace nightbench
