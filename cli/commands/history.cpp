#include "analysis/history.h"

#include "analysis/filter.h"
#include "cli/chart.h"
#include "cli/command.h"
#include "cli/terminal.h"
#include "views/history_tables.h"
#include "views/summary_table.h"

namespace nightbench {
namespace {

void print_history(const History& history, TableFormat format, bool with_steps) {
  const std::string title = fmt::format("{} of {}, by {}", history.metric,
                                        point_title(history.steps.back().point), name_of(history.axis));
  const std::string chart =
      history.steps.size() == 1
          ? render(steps_for_people(history), TableFormat::table)
          : history_chart(history, step_label(history, 0), step_label(history, history.steps.size() - 1));
  const bool markdown = format == TableFormat::markdown;
  print(markdown ? fmt::format("{}\n\n````\n{}````\n", markdown_text(title), chart)
                 : printable(title) + "\n\n" + chart);
  if (with_steps && history.steps.size() > 1) print("\n" + render(steps_for_people(history), format));
  print("\n");
  for (const History::Change& change : history.changes) print_item(change_text(history, change), format);
  const auto has_too_few = [&](const History::Step& step) {
    return step.point.figures.at(history.metric).has_too_few_samples;
  };
  if (std::ranges::any_of(history.steps, has_too_few))
    print_item("Some trials have too few samples for " + history.metric + ".", format);
  if (history.changes.empty()) print(no_change_text(history) + "\n");
}

Exit show_history(const Arguments& arguments) {
  constexpr size_t kMostCharts = 10;
  constexpr size_t kMostStepsListed = 20;
  const TableFormat format = arguments.format();
  const HistoryRequest request{arguments.text("--metric"), arguments.parsed("--by", parse_name<HistoryAxis>),
                               arguments.margin()};
  Sqlite database = open_reader(arguments.database());
  const Transaction snapshot(database);
  check_metric_names(database, arguments.all("--metric"));
  std::vector<History> histories =
      histories_of(database, select_results(database, arguments.text("FILTER").value_or("")), request);
  if (histories.empty())
    tell(request.metric ? "No result that ended ok matches and has that metric."
                        : "No result that ended ok matches.");
  if (!is_for_people(format)) {
    print(render(steps_for_programs(histories), format));
    return Exit::fine;
  }
  put_changed_first(histories);
  for (size_t shown = 0; shown < histories.size(); ++shown) {
    if (shown >= kMostCharts && histories[shown].changes.empty()) {
      tell(fmt::format("{} more have no change point; narrow the filter to see them.",
                       histories.size() - shown));
      break;
    }
    if (shown > 0) print("\n");
    print_history(
        histories[shown], format,
        arguments.has("--steps") || (histories.size() == 1 && histories[0].steps.size() <= kMostStepsListed));
  }
  return Exit::fine;
}

}  // namespace

Command history_command() {
  return {"history",
          "Chart a series over commits or time, with its change points",
          {{"FILTER", "", "As for query; each setting and hardware that matches gets a chart"},
           {"--metric", "NAME", "What to follow (default: each series' main metric)"},
           {"--by", "AXIS", "commit (the default, where there are several) or time"},
           kMarginOption,
           {"--steps", "", "List every step under the chart"},
           kFormatOption},
          show_history,
          Reach::reads};
}

}  // namespace nightbench
