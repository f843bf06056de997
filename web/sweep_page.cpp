#include <algorithm>

#include "views/answer_text.h"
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

// `first` stands right under the title, so that a phone shows it without scrolling.
Html sweep_heading(const Visit& visit, const SweepEntry& entry, const Html& first) {
  const SweepProgress& sweep = entry.progress;
  const bool finished = sweep.state == SweepState::finished;
  const auto start = parse_time(sweep.submitted_at);
  const auto end = parse_time(sweep.finished_at.value_or(""));
  const Html results = link_to({"/explore", {{"filter", "sweep=" + sweep.id.text}}}, sweep.outcome());
  return tag("h1", Html(sweep.name) + " " + badge(entry.imported ? "imported" : name_of(sweep.state))) +
         first +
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

Html other_changes(const SinceLastRun& since) {
  return since.differences.empty()
             ? Html()
             : tag("p", "What else is different:") + bullets(mapped(since.differences, &Difference::text));
}

Html what_got_worse(const Visit& visit, const Brief& brief, const std::vector<std::string>& labels) {
  constexpr size_t kMostAtTop = 6;
  if (!brief.since || !brief.since->has_regressed()) return {};
  const SinceLastRun& since = *brief.since;
  std::vector<Html> items;
  const auto add = [&](size_t index, const std::string& what) {
    const PointSummary& point = brief.points[index];
    items.push_back(tag("li", tag("strong", what) + " at " +
                                  link_to(result_address(result_of(point)), labels[index]) +
                                  (brief.best.size() > 1 ? " on " + hardware_label(point.example) : "")));
  };
  for (const size_t point : since.broken) add(point, "now failing");
  for (const SinceLastRun::Change& change : since.worse)
    add(change.point, loss_text(change.metric, change.before,
                                brief.points[change.point].figures.at(change.metric), change.ratio));
  Html list;
  for (size_t index = 0; index < std::min(items.size(), kMostAtTop); ++index) list += items[index];
  const Address both{"/compare",
                     {{"base", "sweep=" + since.sweep.text},
                      {"candidate", "sweep=" + visit.sweep(visit.subject).progress.id.text}}};
  return tag("section.worse",
             tag("h2", "Worse than " + sweep_link(since.sweep, "its last run")) + tag("ul", list) +
                 (items.size() > kMostAtTop ? tag("p", fmt::format("And {} more.", items.size() - kMostAtTop))
                                            : Html()) +
                 (since.differences.empty() ? tag("p", "Nothing else that is recorded has changed.")
                                            : other_changes(since)) +
                 (visit.report != nullptr ? Html() : tag("p", link_to(both, "Compare the two runs"))));
}

Html answer_section(const SweepAnswer& sweep) {
  if (sweep.definition.gate) {
    Table table = gate_table(sweep, TableFormat::table);
    table.rows.resize(std::min(table.rows.size(), kMostInBrief));
    return tag(sweep.gate_fails() && (sweep.is_finished || !sweep.gate.empty()) ? "section.worse" : "section",
               tag("h2", gate_verdict_text(sweep)) + Grid::of(table).html() +
                   more_than_listed(sweep.gate.size(), "row"));
  }
  Html cards;
  for (const Answer& answer : std::span(sweep.answers).first(std::min(sweep.answers.size(), kMostInBrief))) {
    const AnswerText text = answer_text(sweep, answer);
    Html lines;
    for (const std::string& line : text.lines) lines += tag("p", line);
    cards +=
        tag("article.card",
            tag("p.hardware", text.scope) +
                tag("h3", answer.choice ? link_to(result_address(result_of(answer.evidence)), text.verdict)
                                        : Html(text.verdict)) +
                (text.figure.empty() ? Html() : tag("p", tag("strong", text.figure))) + lines +
                bullets(text.caveats) +
                (text.recipe.empty() ? Html() : command_block(without_secrets(join(text.recipe, "\n")))));
  }
  return section(
      "The answer: " + sweep.definition.goal.value().text(),
      cards.empty() ? Html() : tag("div.cards", cards) + more_than_listed(sweep.answers.size(), "answer"));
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
  return tag("p", "Against " + sweep_link(since.sweep, "its last run") + ": " + changes_text(since) + ".") +
         grid.html() + more_than_listed(total, "point") +
         (since.has_regressed() ? Html() : other_changes(since));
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
  // It is of the whole sweep, and may not tell of what a filter hides.
  const auto asked =
      brief.whole && visit.filter().empty() ? answer_of(visit.database, entry.progress.id) : std::nullopt;
  const Html worse = what_got_worse(visit, brief, labels);
  const bool untroubled =
      worse.empty() && !(asked && asked->gate_fails()) && brief.failures.empty() && brief.flags.empty() &&
      !brief.points.empty() &&
      std::ranges::none_of(brief.points, [](const PointSummary& point) { return point.discarded > 0; });
  const Html answer =
      section(fmt::format("{} by {}",
                          brief.points.size() == 1 ? "Its figure,"
                          : has_winner             ? "Best"
                                                   : "No winner",
                          brief.metric),
              asked && asked->definition.goal ? Html() : best_cards(brief, labels)) +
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
          live_part(sweep_heading(visit, entry, worse) + narrowed +
                    (asked ? answer_section(*asked) : Html()) + serving + answer) +
              (visit.report != nullptr ? Html() : filter_form(visit)) +
              live_part(point_sections(visit, brief, true)),
          entry.progress.state != SweepState::finished};
}

}  // namespace nightbench
