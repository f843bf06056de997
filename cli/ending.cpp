#include "cli/ending.h"

#include <algorithm>

#include "cli/terminal.h"
#include "core/secrets.h"
#include "storage/catalogue.h"
#include "views/brief_text.h"
#include "views/summary_table.h"

namespace nightbench {
namespace {

void warn_if_nothing_adapted(const SweepDefinition& sweep, const std::vector<PointSummary>& points) {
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

std::string points_text(const std::vector<PointSummary>& points, size_t width) {
  Table table = label_table(points);
  const size_t keys = table.columns.size();
  add_figures(table, points, headline_metrics(points));
  return render_within(table, keys, width);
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

std::string summary_text(Sqlite& database, const SweepId& sweep) {
  const Brief brief = brief_of(database, {sweep});
  const std::string answer = paragraph(brief_lines(brief));
  if (is_too_large_to_show(find_sweep_entry(database, sweep.text).value().progress))
    return answer + too_many_text(sweep);
  return answer + (brief.points.empty() ? ""
                                        : "\n" + points_text(brief.points, screen_width()) +
                                              paragraph(summary_notes(brief.points)));
}

void report_run(const Arguments& arguments, const SweepProgress& sweep, const Plan& plan) {
  const TableFormat format = arguments.format();
  Sqlite database = open_reader(arguments.database());
  Brief brief = brief_of(database, {sweep.id});
  tell_block(paragraph(brief_lines(brief)));
  // Any other format is for a program, which counts on it.
  if (is_too_large_to_show(sweep) && format == TableFormat::table) return tell_block(too_many_text(sweep.id));
  const std::vector<PointSummary> points =
      brief.whole ? std::move(brief.points) : summarize_points(select_results(database, "", sweep.id));
  warn_if_nothing_adapted(plan.definition(), points);
  tell("");
  if (format != TableFormat::table)
    return print(render(summary_table(points, headline_metrics(points), format), format));
  print(points_text(points, output_width()));
  tell_block(paragraph(summary_notes(points)));
  suggest_next(arguments, sweep, true);
}

void report_watched(const Arguments& arguments, Client& client, const SweepProgress& sweep) {
  if (client.database()) {
    Sqlite database = open_reader(*client.database());
    tell_block(summary_text(database, sweep.id));
  } else {
    std::string text;
    client.run_there("status", {{"SWEEP", {sweep.id.text}}, {"--summary", {"true"}}},
                     [&](std::string_view piece) { text += piece; });
    tell_block(printable(text, Lines::keep));
  }
  suggest_next(arguments, sweep, client.database().has_value());
}

}  // namespace nightbench
