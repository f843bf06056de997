#include "cli/query_views.h"

#include <algorithm>

#include "analysis/compare.h"
#include "analysis/environment.h"
#include "base/json.h"
#include "base/units.h"
#include "cli/terminal.h"
#include "formats/long_table.h"
#include "views/summary_table.h"

namespace nightbench {
namespace {

Points points_in(const std::vector<PointGroup>& groups) {
  return concatenated(mapped(groups, &PointGroup::points));
}

void erase_column(Table& table, size_t column) {
  table.columns.erase(table.columns.begin() + static_cast<std::ptrdiff_t>(column));
  for (std::vector<Cell>& row : table.rows) row.erase(row.begin() + static_cast<std::ptrdiff_t>(column));
}

// Returns each group's value in a column of `labels` (a row per point), or nothing if it varies in a group.
std::optional<std::vector<Cell>> value_by_group(const Table& labels, size_t column,
                                                const std::vector<PointGroup>& groups) {
  std::vector<Cell> values;
  for (size_t row = 0; const PointGroup& group : groups) {
    values.push_back(labels.rows[row][column]);
    for (const size_t end = row + group.points.size(); row < end; ++row) {
      if (labels.rows[row][column].value != values.back().value) return std::nullopt;
    }
  }
  return values;
}

}  // namespace

Table groups_table(const LazyList<PointGroup>& groups, const std::vector<FieldReader>& fields,
                   const std::vector<std::string>& metrics, TableFormat format) {
  Table table{{}, {}};
  for (const FieldReader& field : fields) table.columns.push_back(field.name());
  table.columns.insert(table.columns.end(),
                       {"metric", "unit", "points", "trials", "median", "lowest", "highest"});
  for (const PointGroup& group : groups) {
    const size_t before = table.rows.size();
    for (const std::string& metric : metrics) {
      std::map<std::string, std::pair<std::vector<double>, size_t>> by_unit;  // medians, and trials
      for (const PointSummary& point : group.points) {
        if (!point.figures.contains(metric)) continue;
        const Figure& figure = point.figures.at(metric);
        by_unit[figure.unit].first.push_back(figure.median);
        by_unit[figure.unit].second += figure.trials;
      }
      for (const auto& [unit, figures] : by_unit) {
        const Summary medians = summarize(figures.first);
        const Quantity shown = is_for_people(format) ? display_unit(medians.median, unit) : Quantity{1, unit};
        std::vector<Cell>& row = table.rows.emplace_back(group.values.begin(), group.values.end());
        row.insert(row.end(), {metric, shown.unit, medians.n, figures.second});
        for (const double value : {medians.median, medians.min, medians.max})
          row.push_back(is_for_people(format) ? Cell::figure(format_number(value / shown.amount))
                                              : Cell(value));
      }
    }
    if (table.rows.size() == before)
      table.rows.emplace_back(group.values.begin(), group.values.end()).resize(table.columns.size());
  }
  return table;
}

Table pivot_table(const std::vector<PointGroup>& groups, const std::string& field,
                  const std::vector<std::string>& metrics, TableFormat format) {
  constexpr size_t kMostPivotValues = 200;
  if (groups.size() > kMostPivotValues)
    throw input_error("{} has {} values, and a pivot takes up to {}", field, groups.size(), kMostPivotValues);
  const Points points = points_in(groups);
  Table labels = label_table(points);
  std::vector<std::string> headings;
  for (const PointGroup& group : groups)
    headings.push_back(
        fmt::format("{}={}", field, group.values[0] ? abbreviated(group.values[0]->spelled()) : ""));
  // What goes with the field, as in a zip, cannot tell rows apart, and moves to the headings.
  for (size_t column = labels.columns.size(); column-- > 0;) {
    const auto values = value_by_group(labels, column, groups);
    if (!values) continue;
    const std::string& name = labels.columns[column];
    const bool is_setting =
        name != field && points.front()->example.params.contains(name) && name != "threads";
    for (size_t group = 0; is_setting && group < groups.size(); ++group)
      headings[group] += fmt::format("\n{}={}", name, (*values)[group].value.value_or("").spelled());
    erase_column(labels, column);
  }
  Table table{labels.columns, {}};
  const size_t first_figure = table.columns.size();
  std::map<std::string, std::vector<size_t>> rows_by_label;
  std::vector<std::pair<size_t, size_t>> places;  // of each point: its row and its group
  for (size_t group = 0; group < groups.size(); ++group) {
    std::map<std::string, size_t> twins;
    for (const size_t end = places.size() + groups[group].points.size(); places.size() < end;) {
      std::string label;
      for (const Cell& cell : labels.rows[places.size()]) label += to_json_text(cell.value);
      std::vector<size_t>& rows = rows_by_label[label];
      const size_t twin = twins[label]++;
      if (twin == rows.size()) {
        rows.push_back(table.rows.size());
        table.rows.push_back(labels.rows[places.size()]);
      }
      places.emplace_back(rows[twin], group);
    }
  }
  for (size_t index = 0; index < metrics.size(); ++index) {
    const MetricColumn column = metric_column(metrics[index], points, is_for_people(format));
    for (const std::string& heading : headings) table.columns.push_back(column.heading + "\n" + heading);
    for (std::vector<Cell>& row : table.rows) row.resize(table.columns.size());
    for (size_t point = 0; point < points.size(); ++point) {
      Cell cell = column.cells[point];
      if (const std::string remarks = remarks_on(*points.at(point));
          is_for_people(format) && !remarks.empty())
        cell = Cell::figure(cell.value ? fmt::format("{} ({})", cell.value->spelled(), remarks) : remarks);
      table.rows[places[point].first][first_figure + index * groups.size() + places[point].second] = cell;
    }
  }
  return table;
}

Table best_table(const std::vector<PointGroup>& groups, const std::vector<FieldReader>& fields,
                 const std::vector<std::string>& metrics, std::optional<Better> better, TableFormat format) {
  const Points all = points_in(groups);
  const std::string& metric = metrics.at(0);
  const auto measured =
      std::ranges::find_if(all, [&](const PointSummary& point) { return point.figures.contains(metric); });
  if (measured == all.end()) throw input_error("no matching result has {}", metric);
  const Better direction = direction_of(metric, measured->figures.at(metric).better, better);
  const std::vector<std::string> settings = varying_parameters(all);
  Table table{{}, {}};
  std::vector<Points> won;
  std::vector<std::optional<Ratio>> leads;
  std::vector<std::optional<std::string>> doubts;
  for (const PointGroup& group : groups) {
    for (Best& best : best_points(group.points, metric, direction, groups.size())) {
      const PointSummary point = *group.points.at(best.point);
      auto machines = distinct(point.ok, &ResultRow::machine_name);
      std::vector<Cell>& row = table.rows.emplace_back(group.values.begin(), group.values.end());
      row.insert(row.end(), {point.example.hardware_class.text,
                             Cell::text(shorten(join({machines.begin(), machines.end()}, ", "), 60))});
      for (const std::string& name : settings) row.push_back(parameter_cell(point.example.params, name));
      row.push_back(Cell::text(commit_text(point.example)));
      won.push_back(group.points.part(best.point, 1));
      doubts.push_back(best.doubt);
      leads.push_back(std::move(best.lead));
    }
  }
  const Points winners = concatenated(std::move(won));
  if (!is_for_people(format)) {
    table = summary_table(winners, {metric}, format);
    table.columns.insert(table.columns.end(), {"lead", "lead_low", "lead_high", "winner", "doubt"});
    for (size_t row = 0; row < winners.size(); ++row) {
      const auto interval = leads[row] ? leads[row]->interval() : std::nullopt;
      table.rows[row].insert(table.rows[row].end(),
                             {leads[row] ? Cell(leads[row]->estimate()) : Cell(), Cell::low(interval),
                              Cell::high(interval), !doubts[row], Cell(doubts[row])});
    }
    return table;
  }
  for (const FieldReader& field : fields) table.columns.push_back(field.name());
  table.columns.insert(table.columns.end(), {"hardware", "machines"});
  table.columns.insert(table.columns.end(), settings.begin(), settings.end());
  table.columns.emplace_back("commit");
  const std::string first_commit = commit_text(all.front()->example);
  const bool one_commit = std::ranges::all_of(
      all, [&](const PointSummary& point) { return commit_text(point.example) == first_commit; });
  if (one_commit) erase_column(table, table.columns.size() - 1);
  for (size_t column = table.columns.size(); column-- > fields.size();) {
    if (std::ranges::count(fields, table.columns[column], &FieldReader::name) > 0)
      erase_column(table, column);
  }
  add_figures(table, winners, metrics);
  table.columns.emplace_back("over the next best");
  for (size_t row = 0; row < winners.size(); ++row) {
    table.rows[row].push_back(doubts[row]  ? Cell("no winner: " + *doubts[row])
                              : leads[row] ? Cell(ratio_text(*leads[row]))
                                           : Cell());
  }
  return table;
}

void print_points(const Points& points, const Points& among, const std::vector<std::string>& metrics,
                  TableFormat format) {
  LongTable table;
  if (is_for_people(format)) {
    table.add(summary_table(points, metrics, format, among));
  } else {
    table.add_in_parts(points, [&](const Points& part) { return summary_table(part, metrics, format); });
  }
  table.write(format, print);
}

}  // namespace nightbench
