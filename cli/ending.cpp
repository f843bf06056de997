#include "cli/ending.h"

#include <algorithm>

#include "analysis/filter.h"
#include "analysis/spilling.h"
#include "base/json.h"
#include "cli/query_views.h"
#include "cli/terminal.h"
#include "core/secrets.h"
#include "storage/catalogue.h"
#include "views/answer_text.h"
#include "views/brief_text.h"
#include "views/summary_table.h"

namespace nightbench {
namespace {

void warn_if_nothing_adapted(const SweepDefinition& sweep, const Points& points) {
  if (!sweep.adaptive || !sweep.adaptive->metric) return;
  const std::string& metric = *sweep.adaptive->metric;
  if (std::ranges::none_of(points, [&](const PointSummary& point) { return point.figures.contains(metric); }))
    tell_wrapped(fmt::format("warning: trials were to adapt to {}, which no result has", metric));
}

// After an empty line, unless there are none.
std::string paragraph(const std::vector<std::string>& lines) {
  std::string text = lines.empty() ? "" : "\n";
  for (const std::string& line : lines) text += wrapped(printable(without_secrets(line)), screen_width());
  return text;
}

// A search measures hundreds of points once, so only those of its answer are shown.
std::string points_text(const std::vector<PointSummary>& all, const std::optional<SweepAnswer>& answer,
                        size_t width) {
  std::vector<PointSummary> points;
  if (answer && answer->definition.goal) {
    for (const Answer& one : answer->answers) {
      std::vector<size_t> named = one.choice ? one.ties : one.nearest;
      if (one.choice) named.insert(named.begin(), *one.choice);
      if (one.unlimited) named.push_back(*one.unlimited);
      std::ranges::move(answer->definition.search
                            ? mapped(named, [&](size_t index) { return one.points[index]; })
                            : std::vector<PointSummary>(),
                        std::back_inserter(points));
    }
  }
  const std::vector<PointSummary>& shown = points.empty() ? all : points;
  Table table = label_table(shown, all);
  const size_t keys = table.columns.size();
  add_figures(table, shown, headline_metrics(all));
  return render_within(table, keys, width);
}

std::vector<std::string> table_notes(const std::vector<PointSummary>& points,
                                     const std::optional<SweepAnswer>& answer) {
  std::vector<std::string> notes = summary_notes(points);
  if (answer && answer->definition.search)
    notes.insert(notes.begin(), fmt::format("The search tried {}. nightbench query sweep={} lists them all.",
                                            counted(points.size(), "point"), answer->submission.id.text));
  return notes;
}

std::string answer_paragraph(const std::optional<SweepAnswer>& answer) {
  return answer ? "\n" + answer_for_people(*answer, screen_width()) : "";
}

Exit exit_for(const SweepProgress& sweep, bool is_search, bool gate_fails) {
  return has_succeeded(sweep, is_search, gate_fails) ? Exit::fine : Exit::failed;
}

Exit exit_for(const SweepProgress& sweep, const SweepAnswer& answer) {
  return exit_for(sweep, answer.definition.search.has_value(), answer.gate_fails());
}

std::optional<Exit> remote_exit(Client& client, const SweepProgress& sweep) {
  std::string text;
  client.run_there("status", {{"SWEEP", {sweep.id.text}}, {"--summary", {"true"}}, {"--format", {"json"}}},
                   [&](std::string_view piece) { text += piece; });
  const Json question = parse_json(text).at(0).value("question", Json());
  if (question.is_null()) return std::nullopt;
  return exit_for(sweep, question.at("search") == true, question.at("gate_fails") == true);
}

std::string too_many_text(const SweepId& sweep) {
  return paragraph({"Its results are too many for a table. For a part of them:",
                    fmt::format("  nightbench query 'sweep={} and ...'", sweep.text)});
}

void suggest_next(const Arguments& arguments, const SweepProgress& sweep, bool is_local) {
  const bool all_ok = sweep.count(Status::ok) == sweep.done();
  tell_block("\nTry next:\n");
  for (const std::string& command : {std::string(is_local ? "serve" : "report -o report.html"),
                                     fmt::format("query sweep={} --metric peak_memory_bytes", sweep.id.text),
                                     "logs " + sweep.id.text + (all_ok ? "" : " --failed")})
    tell_command(arguments, command, is_local);
}

}  // namespace

Exit tell_outcome(const SweepProgress& sweep) {
  tell_wrapped(fmt::format("Sweep {} finished: {}.", sweep.id.text, sweep.outcome()));
  return sweep.succeeded() ? Exit::fine : Exit::failed;
}

void tell_command(const Arguments& arguments, const std::string& command, bool is_local) {
  const std::string line = "  nightbench " + command;
  if (!arguments.has("--db") && (!is_local || arguments.client().database())) return tell(line);
  const std::string database =
      "--db " + shell_quoted(arguments.text("--db").value_or(arguments.database().file()));
  const bool fits = display_width(line + " " + database) <= screen_width();
  tell(line + (fits ? " " + database : " \\"));
  if (!fits) tell("    " + database);
}

SweepSummary summary_of(Sqlite& database, const SweepId& sweep) {
  const Brief brief = brief_of(database, {sweep});
  const SweepProgress progress = find_sweep_entry(database, sweep.text).value().progress;
  const auto answer = answer_of(database, sweep);
  std::string text = paragraph(brief_lines(brief, answer && answer->definition.goal));
  if (is_too_large_to_show(progress)) {
    text += too_many_text(sweep);
  } else if (!brief.points.empty()) {
    text += "\n" + points_text(brief.points, answer, screen_width()) +
            paragraph(table_notes(brief.points, answer));
  }
  return {text + answer_paragraph(answer),
          answer ? std::optional(exit_for(progress, *answer)) : std::nullopt};
}

std::optional<Exit> report_run(const Arguments& arguments, const SweepProgress& sweep, const Plan& plan) {
  const TableFormat format = arguments.format();
  Sqlite database = open_reader(arguments.database());
  Brief brief = brief_of(database, {sweep.id});
  const auto answer = answer_of(database, sweep.id);
  tell_block(paragraph(brief_lines(brief, plan.definition().goal.has_value())));
  // Any other format is for a program, which counts on it.
  if (is_too_large_to_show(sweep) && format == TableFormat::table) {
    tell_block(too_many_text(sweep.id));
  } else {
    const Points points = brief.whole ? Points(std::move(brief.points))
                                      : PointSpill().summarize(spill_results(
                                            database, "sweep_id = " + quoted_for_filter(sweep.id.text)));
    warn_if_nothing_adapted(plan.definition(), points);
    tell("");
    if (format == TableFormat::table) {
      const std::vector<PointSummary> all(points.begin(), points.end());
      print(points_text(all, answer, output_width()));
      tell_block(paragraph(table_notes(all, answer)));
      suggest_next(arguments, sweep, true);
    } else {
      print_points(points, {}, headline_metrics(points), format);
    }
  }
  tell_block(answer_paragraph(answer));
  return answer ? std::optional(exit_for(sweep, *answer)) : std::nullopt;
}

std::optional<Exit> report_watched(const Arguments& arguments, Client& client, const SweepProgress& sweep) {
  SweepSummary summary;
  if (client.database()) {
    Sqlite database = open_reader(*client.database());
    summary = summary_of(database, sweep.id);
  } else {
    client.run_there("status", {{"SWEEP", {sweep.id.text}}, {"--summary", {"true"}}},
                     [&](std::string_view piece) { summary.text += piece; });
    summary.text = printable(summary.text, Lines::keep);
    summary.exit = remote_exit(client, sweep);
  }
  tell_block(summary.text);
  if (!summary.exit) suggest_next(arguments, sweep, client.database().has_value());
  return summary.exit;
}

}  // namespace nightbench
