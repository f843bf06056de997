#include <algorithm>
#include <climits>

#include "analysis/filter.h"
#include "analysis/frontier.h"
#include "analysis/spilling.h"
#include "cli/command.h"
#include "cli/query_views.h"
#include "cli/terminal.h"
#include "formats/long_table.h"
#include "views/result_tables.h"
#include "views/summary_table.h"

namespace nightbench {
namespace {

std::string sorted_name(const std::string& key) {
  return key.substr(0, key.ends_with(":desc") || key.ends_with(":asc") ? key.rfind(':') : key.size())
      .substr(key.starts_with('-') ? 1 : 0);
}

// Applies --sort and --limit. "NAME:desc" or "-NAME" puts the largest first.
template <class Item>
void sort_items(Sqlite& database, const Arguments& arguments, LazyList<Item>& items,
                const std::function<std::optional<Value>(const Item&, const FieldReader&)>& value_of) {
  const std::vector<std::string> keys = arguments.names("--sort");
  for (auto key = keys.rbegin(); key != keys.rend(); ++key) {
    const bool descending = key->ends_with(":desc") || key->starts_with('-');
    const std::string name = names_commit(sorted_name(*key)) ? "commit_number" : sorted_name(*key);
    const FieldReader field = with_context("--sort", [&] { return FieldReader(database, name); });
    items = items.sorted_by([&](const Item& item) { return value_of(item, field); },
                            [&](const std::optional<Value>& first, const std::optional<Value>& second) {
                              return descending && first && second ? field_less(name, second, first)
                                                                   : field_less(name, first, second);
                            });
  }
  items = items.part(0, static_cast<size_t>(arguments.count("--limit", INT_MAX, INT_MAX)));
}

std::optional<Value> point_value(const PointSummary& point, const FieldReader& field) {
  if (const auto figure = point.figures.find(field.name()); figure != point.figures.end())
    return figure->second.median;
  return point.example.metrics.contains(field.name()) ? std::nullopt : field.read(point.example);
}

// By the median of its points' values, or for text by the first.
std::optional<Value> group_value(const PointGroup& group, const FieldReader& field) {
  std::vector<double> numbers;
  for (const PointSummary& point : group.points) {
    if (const auto value = point_value(point, field); value && value->is_number())
      numbers.push_back(value->number());
  }
  return numbers.empty() ? point_value(*group.points.front(), field) : median(numbers);
}

void refuse_mixed_views(const Arguments& arguments) {
  for (const auto& [one, other] :
       {std::pair("--results", "--group-by"), std::pair("--results", "--pivot"),
        std::pair("--results", "--best"), std::pair("--pivot", "--group-by"), std::pair("--pivot", "--best"),
        std::pair("--pivot", "--sort"), std::pair("--best", "--sort"), std::pair("--pareto", "--results"),
        std::pair("--pareto", "--pivot"), std::pair("--pareto", "--best"),
        std::pair("--pareto", "--group-by")}) {
    if (arguments.has(one) && arguments.has(other))
      throw input_error("{} and {} do not go together", one, other);
  }
}

Table arranged_table(Sqlite& database, const Arguments& arguments, const Rows& results,
                     std::vector<std::string> metrics) {
  const TableFormat format = arguments.format();
  const char* option = arguments.has("--pivot") ? "--pivot" : "--group-by";
  std::vector<FieldReader> fields;
  for (const std::string& name : arguments.names(option))
    fields.push_back(with_context(option, [&] { return FieldReader(database, name); }));
  const std::vector<PointGroup> groups = group_points(results, fields);
  if (!arguments.has("--pivot") && !arguments.has("--best")) {
    LazyList<PointGroup> shown = groups;
    sort_items<PointGroup>(database, arguments, shown, group_value);
    if (is_for_people(format))
      tell("Points are not pooled: each row has the median and the range of its points' own medians.");
    return groups_table(shown, fields, metrics, format);
  }
  if (fields.size() > 1 && arguments.has("--pivot")) throw input_error("--pivot takes one name");
  if (metrics.empty()) throw input_error("no matching result ended ok");
  // These go by one metric, which of the two throughputs is decode's.
  if (const auto decode = std::ranges::find_if(
          metrics,
          [](const std::string& name) { return name == "decode.throughput" || name == "decode.latency"; });
      !arguments.has("--metric") && decode != metrics.end())
    metrics.erase(metrics.begin(), decode);
  Table table = arguments.has("--best") ? best_table(groups, fields, metrics, arguments.better(), format)
                                        : pivot_table(groups, fields.front().name(), metrics, format);
  table.rows.resize(
      std::min(table.rows.size(), static_cast<size_t>(arguments.count("--limit", INT_MAX, INT_MAX))));
  return table;
}

Points frontier_points(const Points& points, const std::string& first, const std::string& second,
                       std::optional<Better> better, std::vector<std::string>& notes) {
  Points::Indices kept;
  size_t ranked = 0;
  for (const Frontier& frontier : frontiers_of(points, first, second, better)) {
    for (const size_t point : frontier.best) kept.push_back(static_cast<uint32_t>(point));
    ranked += frontier.best.size() + frontier.beaten.size();
  }
  if (ranked == 0) throw input_error("no matching point has both {} and {}", first, second);
  notes.insert(
      notes.begin(),
      fmt::format(
          "No other point on the same hardware has a better median in both {} and {}. Left out: {} beaten, "
          "and {} that lack a metric or often fail.",
          first, second, ranked - kept.size(), points.size() - ranked));
  return points.picked(kept);
}

void print_results(Sqlite& database, const Rows& results, const Points& points,
                   const std::vector<std::string>& metrics, TableFormat format) {
  const std::vector<std::string> names =
      is_for_people(format) ? varying_parameters(points) : result_columns(database);
  LongTable table;
  table.add_in_parts(results, [&](const Rows& part) {
    return is_for_people(format) ? results_for_people(part, names, metrics)
                                 : results_for_programs(part, names);
  });
  table.write(format, print);
}

Exit query_results(const Arguments& arguments) {
  const TableFormat format = arguments.format();
  refuse_mixed_views(arguments);
  Sqlite database = open_reader(arguments.database());
  std::vector<std::string> named = arguments.all("--pareto");
  if (arguments.has("--pareto") && (named.size() != 2 || named[0] == named[1]))
    throw input_error("--pareto takes two different metrics");
  for (const std::string& name : arguments.names("--metric")) {
    if (!arguments.has("--pareto") || std::ranges::count(named, name) == 0) named.push_back(name);
  }
  check_metric_names(database, named);
  std::vector<std::string> needed = mapped(arguments.names("--sort"), sorted_name);
  needed.insert(needed.end(), named.begin(), named.end());
  Rows results = spill_results(database, arguments.text("FILTER").value_or(""), needed,
                               arguments.has("--results") ? Judging::single_results : Judging::whole_points);
  Points points = PointSpill().summarize(results);
  std::vector<std::string> metrics = named.empty() ? headline_metrics(points) : named;
  if (is_for_people(format)) add_quality_cost(metrics, points);
  const bool is_empty = arguments.has("--results") ? results.empty() : points.empty();
  if (is_empty) tell(results.empty() ? "No result matches." : "Only superseded results match.");
  if (is_empty && is_for_people(format)) return Exit::fine;
  if (arguments.has("--results")) {
    sort_items<ResultRow>(database, arguments, results,
                          [](const ResultRow& row, const FieldReader& field) { return field.read(row); });
    print_results(database, results, points, metrics, format);
    return Exit::fine;
  }
  std::vector<std::string> notes = is_for_people(format) ? summary_notes(points) : std::vector<std::string>();
  if (!points.empty() &&
      (arguments.has("--group-by") || arguments.has("--pivot") || arguments.has("--best"))) {
    print(render(arranged_table(database, arguments, results, metrics), format));
    if (arguments.has("--group-by") && !arguments.has("--best")) return Exit::fine;
  } else {
    const Points all = arguments.has("--limit") || arguments.has("--pareto") ? points : Points();
    if (arguments.has("--pareto") && !all.empty())
      points = frontier_points(all, named[0], named[1], arguments.better(), notes);
    sort_items<PointSummary>(database, arguments, points, point_value);
    print_points(points, all, metrics, format);
  }
  if (is_for_people(format)) print_notes(notes, TableFormat::table);
  return Exit::fine;
}

}  // namespace

Command query_command() {
  return {
      "query",
      "Summarise stored results: medians and intervals, a row a point",
      {{"FILTER", "", "Such as 'sweep=last and batch >= 8'"},
       {"--metric", "NAME", "A metric to show (default: the throughputs)", Option::Count::repeated},
       {"--results", "", "A row for each result, with its id"},
       {"--group-by", "NAME", "A row for each value of a field, such as machine", Option::Count::repeated},
       {"--pivot", "NAME", "A column for each value of a field"},
       {"--best", "", "The best point of each hardware class, or of each group there"},
       {"--pareto", "METRIC", "Only the points that no other beats in both of two metrics",
        Option::Count::two_values},
       kBetterOption,
       {"--sort", "NAME", "By a field or a metric; NAME:desc puts the largest first",
        Option::Count::repeated},
       {"--limit", "N", "Only the first N"},
       kFormatOption},
      query_results,
      Reach::reads};
}

}  // namespace nightbench
