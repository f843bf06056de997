#include <algorithm>

#include "views/brief_text.h"
#include "views/progress_text.h"
#include "views/summary_table.h"
#include "web/axes.h"
#include "web/pages.h"
#include "web/parts.h"
#include "web/serving_charts.h"

namespace nightbench {
namespace {

constexpr size_t kMostInBrief = 24;

Html more_than_listed(size_t total, std::string_view noun) {
  return total <= kMostInBrief ? Html()
                               : remark(fmt::format("And {} more.", counted(total - kMostInBrief, noun)));
}

Html sweep_heading(const Visit& visit, const SweepEntry& entry) {
  const SweepProgress& sweep = entry.progress;
  const bool finished = sweep.state == SweepState::finished;
  const auto start = parse_time(sweep.submitted_at);
  const auto end = parse_time(sweep.finished_at.value_or(""));
  const Html results = link_to({"/explore", {{"filter", "sweep=" + sweep.id.text}}}, sweep.outcome());
  return tag("h1", Html(sweep.name) + " " + badge(entry.imported ? "imported" : name_of(sweep.state))) +
         facts(
             {{"id", tag("code", sweep.id.text)},
              {entry.imported ? "imported" : "started", time_of(sweep.submitted_at)},
              {"took", start && end && !entry.imported ? format_duration(end->seconds - start->seconds) : ""},
              {"results", sweep.outcome().empty()   ? Html()
                          : visit.report != nullptr ? Html(sweep.outcome())
                                                    : results}}) +
         (finished ? Html()
                   : tag("p.progress", progress_bar(sweep) + progress_text(sweep)) +
                         (sweep.state == SweepState::interrupted
                              ? remark("To go on, " + status_remark(sweep) + ".")
                              : Html()));
}

Html best_cards(const Brief& brief, const std::vector<std::string>& labels) {
  Html cards;
  for (const Best& best : std::span(brief.best).first(std::min(brief.best.size(), kMostInBrief))) {
    const PointSummary& point = brief.points[best.point];
    const Figure& figure = point.figures.at(brief.metric);
    const Quantity unit = shown_unit(figure.median, figure.unit);
    const auto number = [&](double value) { return format_number(value / unit.amount); };
    const std::string interval =
        figure.interval ? fmt::format("95% interval {} to {}, from {}", number(figure.interval->low),
                                      number(figure.interval->high), counted(figure.trials, "trial"))
                        : fmt::format("From {}, too few for an interval", counted(figure.trials, "trial"));
    cards +=
        tag("article.card",
            tag("p.hardware",
                (best.doubt && best.runner_up ? "No winner on " : "") + hardware_label(point.example)) +
                tag("p.headline", number(figure.median) + tag("span", " " + unit.unit)) + remark(interval) +
                (figure.with_discarded ? remark(number(*figure.with_discarded) + " with the discarded runs")
                                       : Html()) +
                tag("h3", link_to(result_address(result_of(point)), labels[best.point])) +
                (best.runner_up ? tag("p", lead_text(brief, best, labels)) : Html()) +
                bullets(caveats_on(brief, best)));
  }
  return cards.empty() ? Html()
                       : tag("div.cards", cards) + more_than_listed(brief.best.size(), "hardware class");
}

Html changes_since(const Brief& brief, const std::vector<std::string>& labels) {
  if (!brief.since) return {};
  const SinceLastRun& since = *brief.since;
  Grid grid{{"verdict", "setting", "hardware", "before", "now", "now over before"}, {3, 4, 5}};
  const auto add = [&](const std::string& verdict, size_t index, const std::string& before,
                       const std::string& ratio) {
    const PointSummary& point = brief.points[index];
    grid.rows.push_back(
        {badge(verdict), link_to(result_address(result_of(point)), labels[index]),
         brief.best.size() > 1 ? hardware_label(point.example) : "", before,
         point.figures.contains(brief.metric) ? figure_text(point.figures.at(brief.metric)) : "", ratio});
  };
  for (const size_t point : since.broken) add("now failing", point, "", "");
  for (const SinceLastRun::Change& change : since.changes) {
    if (change.verdict == Verdict::slower || change.verdict == Verdict::faster)
      add(name_of(change.verdict), change.point, figure_text(change.before), ratio_text(change.ratio));
  }
  for (const size_t point : since.mended) add("no longer failing", point, "", "");
  const size_t total = grid.rows.size();
  grid.rows.resize(std::min(total, kMostInBrief));
  auto differences = mapped(since.differences, &Difference::text);
  return tag("p", "Against " + sweep_link(since.sweep, "its last run") + ": " + changes_text(since) + ".") +
         grid.html() + more_than_listed(total, "point") +
         (differences.empty() ? Html() : tag("p", "What else is different:") + bullets(differences));
}

Html trouble_table(const Brief& brief, const std::vector<Trouble>& troubles, const char* kind) {
  Grid grid{{kind, "cause", "results", "where", "example"}, {2}};
  for (const Trouble& trouble : std::span(troubles).first(std::min(troubles.size(), kMostInBrief)))
    grid.rows.push_back({badge(trouble.kind), shorten(trouble.cause, 400), std::to_string(trouble.results),
                         machines_text(trouble), result_link(trouble.example.text)});
  return grid.html() + more_than_listed(troubles.size(), "cause") +
         remark(brief.troubles_are_whole || troubles.empty() ? "" : "Among the newest results.");
}

}  // namespace

Page sweep_page(const Visit& visit) {
  const SweepEntry entry = visit.sweep(visit.subject);
  const Brief brief = visit.brief(entry.progress.id);
  const std::vector<std::string> labels = setting_labels(brief.points);
  const bool has_winner = std::ranges::any_of(brief.best, [](const Best& best) { return !best.doubt; });
  const bool untroubled =
      brief.failures.empty() && brief.flags.empty() && !brief.points.empty() &&
      std::ranges::none_of(brief.points, [](const PointSummary& point) { return point.discarded > 0; });
  const Html answer =
      section(fmt::format("{} by {}",
                          brief.points.size() == 1 ? "Its figure,"
                          : has_winner             ? "Best"
                                                   : "No winner",
                          brief.metric),
              best_cards(brief, labels)) +
      section("Since it last ran", changes_since(brief, labels)) +
      section("What failed", trouble_table(brief, brief.failures, "status")) +
      section("What was flagged", trouble_table(brief, brief.flags, "flag")) +
      (untroubled ? tag("p.all-well", visit.filter().empty()
                                          ? "Nothing failed, and nothing was flagged."
                                          : "Of the results that match, none failed and none was flagged.")
                  : Html());
  const bool has_servers = std::ranges::any_of(
      brief.points, [](const PointSummary& point) { return point.figures.contains("ttft"); });
  const Html serving = has_servers && !visit.address.get("page")
                           ? serving_charts(visit.database, PointAxes(brief.points))
                           : Html();
  const Html narrowed =
      visit.filter().empty() ? Html() : remark("Only the results with " + tag("code", visit.filter()) + ".");
  return {entry.progress.name,
          live_part(sweep_heading(visit, entry) + narrowed + serving + answer) +
              (visit.report != nullptr ? Html() : filter_form(visit)) +
              live_part(point_sections(visit, brief, true)),
          entry.progress.state != SweepState::finished};
}

}  // namespace nightbench
