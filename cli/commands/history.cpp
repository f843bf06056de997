#include "analysis/history.h"

#include "analysis/filter.h"
#include "cli/chart.h"
#include "cli/command.h"
#include "cli/terminal.h"
#include "formats/long_table.h"
#include "views/history_tables.h"
#include "views/summary_table.h"

namespace nightbench {
namespace {

void print_history(const History& history, TableFormat format, bool with_steps) {
  const std::string title = fmt::format("{} of {}, by {}", history.metric,
                                        point_title(history.steps.back()->point), name_of(history.axis));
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

// Each of the two returns how many histories there are, and has one in memory at a time.
size_t list_steps(Sqlite& database, const std::vector<Rows>& lines, const HistoryRequest& request,
                  TableFormat format) {
  LongTable table;
  table.add(steps_for_programs({}));
  size_t count = 0;
  for (const Rows& line : lines) {
    for (const History& history : histories_of_line(database, line, request)) {
      for (size_t first = 0; first < history.steps.size(); first += LongTable::kItemsInPart)
        table.add(steps_for_programs(history, count, first, LongTable::kItemsInPart));
      ++count;
    }
  }
  table.write(format, print);
  return count;
}

size_t chart_histories(Sqlite& database, const std::vector<Rows>& lines, const HistoryRequest& request,
                       const Arguments& arguments) {
  constexpr size_t kMostCharts = 10;
  constexpr size_t kMostStepsListed = 20;
  struct Charted {
    const Rows* line;
    std::pair<bool, size_t> interest;
  };
  std::vector<Charted> order;
  std::optional<History> last;
  for (const Rows& line : lines) {
    for (History& history : histories_of_line(database, line, request)) {
      order.push_back({&line, interest_of(history)});
      last = std::move(history);
    }
  }
  std::ranges::stable_sort(order, std::greater{}, &Charted::interest);
  for (size_t shown = 0; shown < order.size(); ++shown) {
    const auto [has_changes, steps] = order[shown].interest;
    if (shown >= kMostCharts && !has_changes) {
      tell(fmt::format("{} more have no change point; narrow the filter to see them.", order.size() - shown));
      break;
    }
    if (shown > 0) print("\n");
    print_history(
        order.size() == 1 ? last.value() : histories_of_line(database, *order[shown].line, request).at(0),
        arguments.format(), arguments.has("--steps") || (order.size() == 1 && steps <= kMostStepsListed));
  }
  return order.size();
}

Exit show_history(const Arguments& arguments) {
  const TableFormat format = arguments.format();
  const HistoryRequest request{arguments.text("--metric"), arguments.parsed("--by", parse_name<HistoryAxis>),
                               arguments.margin()};
  Sqlite database = open_reader(arguments.database());
  const Transaction snapshot(database);
  check_metric_names(database, arguments.all("--metric"));
  const std::vector<Rows> lines = history_lines(
      spill_results(database, arguments.text("FILTER").value_or(""), arguments.all("--metric")));
  const size_t count = is_for_people(format) ? chart_histories(database, lines, request, arguments)
                                             : list_steps(database, lines, request, format);
  if (count == 0)
    tell(request.metric ? "No result that ended ok matches and has that metric."
                        : "No result that ended ok matches.");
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
