#include "views/summary_table.h"

#include <algorithm>
#include <cmath>

#include "analysis/environment.h"
#include "base/json.h"
#include "base/units.h"
#include "core/engine.h"

namespace nightbench {
namespace {

// What besides its parameters tells one row from another.
struct Context {
  std::string heading;
  std::function<std::string(const ResultRow&)> text;
};

// The native engine's own, of int8 or int4, follows from its `precision`.
std::string files_quantization(const ResultRow& row) {
  const EngineDescriptor* engine = find_engine(row.params);
  const std::string scheme = row.traits.quantization.value_or("");
  return engine != nullptr && engine->is_built_in && scheme.starts_with("int") ? "" : scheme;
}

// For a quantization, having none is a value too.
bool some_lack(const Points& points, const Context& context) {
  return std::ranges::any_of(points, [&](const PointSummary& point) {
    return point.example.status == Status::ok && context.text(point.example).empty();
  });
}

std::vector<Context> row_contexts() {
  return {{"hardware", [](const ResultRow& row) { return row.hardware_class.text; }},
          {"checkpoint", [](const ResultRow& row) { return row.checkpoint_sha256.substr(0, 12); }},
          {"quantization", [](const ResultRow& row) { return files_quantization(row); }},
          {"commit", commit_text},
          {"folder", [](const ResultRow& row) { return row.traits.folder.value_or(""); }}};
}

// One for each part of the environment that any of the points has.
std::vector<Context> environment_contexts(const Points& points) {
  std::set<std::string> names;
  for (const PointSummary& point : points) {
    for (const auto& entry : point.example.traits.environment) names.insert(entry.first);
  }
  std::vector<Context> contexts;
  for (const std::string& name : names) {
    contexts.push_back({name.starts_with("variable ") ? name.substr(name.find(' ') + 1) : name,
                        [name](const ResultRow& row) {
                          const auto found = lookup(row.traits.environment, name);
                          return found ? shorten(abbreviated(without_secrets(*found)), 40)
                                 : name.starts_with("variable ") && row.traits.has_setup ? "unset"
                                                                                         : "unknown";
                        }});
  }
  return contexts;
}

// Up to two of them.
std::set<std::string> distinct_texts(const Points& points, const Context& context) {
  std::set<std::string> texts;
  for (const PointSummary& point : points) {
    if (std::string text = context.text(point.example); !text.empty()) texts.insert(std::move(text));
    if (texts.size() == 2) break;
  }
  return texts;
}

void add_column(Table& table, const std::string& heading, const Points& points,
                const std::function<Cell(const PointSummary&)>& cell) {
  table.columns.push_back(heading);
  for (size_t i = 0; i < points.size(); ++i) table.rows[i].push_back(cell(*points.at(i)));
}

size_t twin_rows(const Table& table) {
  std::set<std::string> seen;
  for (const std::vector<Cell>& row : table.rows) {
    std::string text;
    for (const Cell& cell : row) text += to_json_text(cell.value);
    seen.insert(text);
  }
  return table.rows.size() - seen.size();
}

Table table_for_programs(const Points& points, const std::vector<std::string>& metrics) {
  const std::vector<std::string> copied = {"point_id",    "series_id",      "sweep_id",
                                           "sweep_name",  "hardware_class", "checkpoint_sha256",
                                           "code_commit", "code_dirty"};
  Table table{{"params", "metric", "unit", "median", "low", "high", "trials", "flags", "statuses", "error"},
              {}};
  table.columns.insert(table.columns.end(), copied.begin(), copied.end());
  table.columns.insert(table.columns.end(), {"folder", "environment", "discarded", "median_with_discarded",
                                             "too_few_samples", "quantization"});
  for (const PointSummary& point : points) {
    std::map<std::string, size_t> statuses;
    for (const auto& [status, count] : point.statuses) statuses[name_of(status)] = count;
    const auto add_row = [&](const std::string& metric, const Figure* figure) {
      const bool bounded = figure != nullptr && figure->interval;
      std::vector<Cell>& row = table.rows.emplace_back(std::vector<Cell>{
          Cell::nested(to_json_text(point.example.params)), Cell::text(metric),
          figure != nullptr ? Cell(figure->unit) : Cell(), figure != nullptr ? Cell(figure->median) : Cell(),
          bounded ? Cell(figure->interval->low) : Cell(), bounded ? Cell(figure->interval->high) : Cell(),
          figure != nullptr ? figure->trials : 0, Cell::nested(to_json_text(point.flags)),
          Cell::nested(to_json_text(statuses)), Cell::text(point.error)});
      for (const std::string& column : copied) row.push_back(Cell(point.example.column(column)));
      row.insert(
          row.end(),
          {Cell(point.example.traits.folder), Cell::nested(to_json_text(point.example.traits.environment)),
           point.discarded, figure != nullptr ? Cell(figure->with_discarded) : Cell(),
           figure != nullptr && figure->has_too_few_samples, Cell(point.example.traits.quantization)});
    };
    const size_t before = table.rows.size();
    for (const std::string& metric : metrics) {
      if (point.figures.contains(metric)) add_row(metric, &point.figures.at(metric));
    }
    if (table.rows.size() == before) add_row("", nullptr);
  }
  return table;
}

void add_quality_notes(const Points& points, std::vector<std::string>& notes) {
  constexpr size_t kMostOfAKind = 4;
  std::set<std::string> references;
  std::map<std::string, size_t> reasons;
  for (const PointSummary& point : points) {
    if (!point.quality) continue;
    if (point.quality->absent) ++reasons[*point.quality->absent];
    if (!point.quality->windows.empty() && references.size() < kMostOfAKind)
      references.insert(
          fmt::format("{}, at {} positions", point.quality->reference_model, point.quality->positions));
  }
  if (!references.empty())
    notes.push_back(
        fmt::format("Quality is against {}.", join({references.begin(), references.end()}, "; or ")));
  const auto schemes = distinct(points, [](const PointSummary& point) {
    return point.example.is_import() ? "" : files_quantization(point.example);
  });
  if (references.empty() && reasons.empty() && schemes.size() - schemes.count("") > 1)
    notes.emplace_back(
        "To score each quantization's quality, run with reference_model=, naming the original.");
  for (size_t told = 0; const auto& [reason, count] : reasons) {
    if (told++ < kMostOfAKind)
      notes.push_back(fmt::format("No quality.kl for {}: {}", counted(count, "point"), shorten(reason, 300)));
  }
}

void add_users_notes(const Points& points, std::vector<std::string>& notes) {
  constexpr size_t kMostShown = 10;
  std::map<std::string, size_t> written;
  for (const PointSummary& point : points) {
    std::set<std::string> own = point.example.notes;
    for (const ResultRow& row : point.ok) own.insert(row.notes.begin(), row.notes.end());
    for (const std::string& note : own) ++written[note];
  }
  for (size_t shown = 0; const auto& [note, count] : written) {
    if (shown++ < kMostShown) notes.push_back(fmt::format("Note, on {}: {}", counted(count, "point"), note));
  }
}

}  // namespace

Cell parameter_cell(const Params& params, const std::string& name) {
  const auto found = params.find(name);
  if (found == params.end()) return {};
  const Value& value = found->second;
  if (value.is_text() && find_parameter(name) == nullptr &&
      (value.text().empty() || !infer_scalar(value.text()).is_text()))
    return to_json_text(value);
  return value.is_number() ? Cell(value) : Cell(shorten(value.spelled(), 60));
}

std::string figure_text(const Figure& figure, double unit) {
  std::string text = format_number(figure.median / unit);
  // A figure that every trial repeats exactly, such as a size, needs no interval.
  if (figure.interval && figure.interval->low != figure.interval->high)
    text += fmt::format(" [{}, {}]", format_number(figure.interval->low / unit),
                        format_number(figure.interval->high / unit));
  return figure.has_too_few_samples ? text + " (too few samples)" : text;
}

std::string figure_text(const Figure& figure) {
  const Quantity unit = display_unit(figure.median, figure.unit);
  return figure_text({.median = figure.median, .interval = figure.interval}, unit.amount) +
         (unit.unit.empty() ? "" : " " + unit.unit) +
         (figure.has_too_few_samples ? " (too few samples)" : "") +
         (figure.with_discarded
              ? fmt::format(" ({} with discarded runs)", format_number(*figure.with_discarded / unit.amount))
              : "");
}

std::string ratio_text(const Ratio& ratio) {
  const auto shown = [](double value) {
    return value >= 0.1 && value < 10 ? fmt::format("{:.3f}", value) : format_number(value);
  };
  if (!ratio.estimate()) return "none";
  const auto interval = ratio.interval();
  return shown(*ratio.estimate()) +
         (interval ? fmt::format(" [{}, {}]", shown(interval->low), shown(interval->high)) : "");
}

std::string commit_text(const ResultRow& row) {
  return abbreviated(row.code_commit) + (row.code_dirty == true ? "-dirty" : "");
}

std::string point_title(const PointSummary& point) {
  const ResultRow& row = point.example;
  Params params = chosen_params(row.params, row.source);
  params.erase("commit");
  const std::string hardware = row.hardware_class.text;
  const std::string folder = row.traits.folder.value_or(".");
  return fmt::format("({}){}{}", shorten(describe(params), 240), folder == "." ? "" : " in " + folder,
                     hardware.empty() ? "" : " on " + hardware);
}

MetricColumn metric_column(const std::string& metric, const Points& points, bool for_people) {
  std::set<std::string> units;
  double smallest = HUGE_VAL;
  for (const PointSummary& point : points) {
    if (!point.figures.contains(metric)) continue;
    units.insert(point.figures.at(metric).unit);
    smallest = std::min(smallest, std::abs(point.figures.at(metric).median));
  }
  const Quantity unit = units.size() != 1 ? Quantity{1, ""}
                        : for_people      ? display_unit(smallest, *units.begin())
                                          : Quantity{1, *units.begin()};
  MetricColumn column{unit.unit.empty() ? metric : fmt::format("{}\n({})", metric, unit.unit), {}};
  for (const PointSummary& point : points) {
    Cell& cell = column.cells.emplace_back();
    if (!point.figures.contains(metric)) continue;
    const Figure& figure = point.figures.at(metric);
    std::string text = figure_text(figure, unit.amount);
    if (figure.with_discarded)
      text += fmt::format(" ({} with discarded runs)", format_number(*figure.with_discarded / unit.amount));
    if (figure.trials != point.trials()) text += fmt::format(" ({} of the trials)", figure.trials);
    cell = units.size() != 1 ? Cell(text + " " + figure.unit)
           : for_people      ? Cell::figure(text)
                             : Cell(figure.median);
  }
  return column;
}

Table label_table(const Points& points, const Points& among) {
  const Points& all = among.empty() ? points : among;
  Table table{{}, std::vector<std::vector<Cell>>(points.size())};
  std::vector<std::string> varying = varying_parameters(all);
  // A revision that is spelt as its hash is shown once.
  const bool by_hash = std::ranges::all_of(all, [](const PointSummary& point) {
    const Params& params = point.example.params;
    return !params.contains("commit") || point.example.code_commit.starts_with(params.at("commit").spelled());
  });
  if (by_hash) std::erase(varying, "commit");
  for (const std::string& name : varying)
    add_column(table, name, points,
               [&](const PointSummary& point) { return parameter_cell(point.example.params, name); });
  std::vector<Context> contexts = row_contexts();
  std::ranges::move(environment_contexts(all), std::back_inserter(contexts));
  contexts.push_back({"sweep", [](const ResultRow& row) { return row.sweep_id.text; }});
  contexts.push_back({"series", [](const ResultRow& row) { return row.series_id.text; }});
  for (size_t twins = twin_rows(table); const Context& context : contexts) {
    // These always matter. The rest is shown only where the rows could not be told apart without it.
    const bool matters = context.heading == "hardware" || context.heading == "commit" ||
                         context.heading == "folder" ||
                         (context.heading == "checkpoint" && std::ranges::count(varying, "model") == 0);
    const bool is_quantization = context.heading == "quantization";
    if (!matters && !is_quantization && twins == 0) continue;
    const size_t values =
        distinct_texts(all, context).size() + (is_quantization && some_lack(all, context) ? 1 : 0);
    if (values < 2) continue;
    add_column(table,
               std::ranges::count(varying, context.heading) > 0 ? context.heading + " hash" : context.heading,
               points, [&](const PointSummary& point) { return Cell::text(context.text(point.example)); });
    const size_t before = std::exchange(twins, twin_rows(table));
    if (twins < before || matters || is_quantization) continue;
    table.columns.pop_back();
    for (std::vector<Cell>& row : table.rows) row.pop_back();
  }
  return table;
}

std::vector<std::string> setting_labels(const Points& points) {
  const Table table = label_table(points);
  std::vector<std::string> labels;
  for (const std::vector<Cell>& row : table.rows) {
    std::vector<std::string> parts;
    for (size_t i = 0; i < row.size(); ++i) {
      if (row[i].value && table.columns[i] != "hardware")
        parts.push_back(table.columns[i] + "=" + row[i].value->spelled());
    }
    labels.push_back(parts.empty() ? "the sweep's setting" : join(parts, " "));
  }
  return labels;
}

void add_figures(Table& table, const Points& points, const std::vector<std::string>& metrics) {
  for (const std::string& metric : metrics) {
    const MetricColumn column = metric_column(metric, points, true);
    table.columns.push_back(column.heading);
    for (size_t i = 0; i < points.size(); ++i) table.rows[i].push_back(column.cells[i]);
  }
  add_column(table, "trials", points, [](const PointSummary& point) { return Cell(point.trials()); });
  if (std::ranges::any_of(points, [](const PointSummary& point) { return !remarks_on(point).empty(); }))
    add_column(table, "remarks", points,
               [](const PointSummary& point) { return Cell::text(remarks_on(point)); });
}

Table summary_table(const Points& points, const std::vector<std::string>& metrics, TableFormat format,
                    const Points& among) {
  if (!is_for_people(format)) return table_for_programs(points, metrics);
  Table table = label_table(points, among);
  add_figures(table, points, metrics);
  return table;
}

std::vector<std::string> summary_notes(const Points& points) {
  std::vector<std::string> notes;
  const std::set<size_t> trials = distinct(points, &PointSummary::trials);
  if (trials.lower_bound(kTrialsForInterval) != trials.end())
    notes.emplace_back("Each figure is the median over trials, with its 95% interval.");
  if (trials.upper_bound(0) != trials.lower_bound(kTrialsForInterval))
    notes.push_back(fmt::format("A median of fewer than {} trials has no 95% interval.", kTrialsForInterval));
  if (std::ranges::any_of(points, &PointSummary::adaptive))
    notes.push_back(
        fmt::format("Adaptive trials have a wider interval, which holds however they stopped and needs {}.",
                    kTrialsForSequence));
  if (std::ranges::any_of(points, [](const PointSummary& point) { return point.example.is_import(); }))
    notes.emplace_back(
        "An imported result is one trial. Where its file gives no median, its figure is the mean.");
  if (std::ranges::any_of(points, [](const PointSummary& point) {
        return point.figures.contains("max_request_rate.upper_bound");
      }))
    notes.emplace_back(
        "At max_request_rate enough requests met the slo. Its upper_bound is the lowest rate at which too "
        "few did, "
        "or else the server's capacity. nightbench logs lists every rate that was tried.");
  add_quality_notes(points, notes);
  add_users_notes(points, notes);
  std::vector<Context> contexts = row_contexts();
  contexts.insert(contexts.begin(), {"model", [](const ResultRow& row) { return row.model; }});
  if (const auto engines = distinct(points, [](const PointSummary& point) { return point.example.engine; });
      engines.size() == 1 && !is_any_of(*engines.begin(), "", "native", "command", "server"))
    notes.push_back("engine:     " + *engines.begin());
  for (const Context& context : contexts) {
    if (context.heading == "quantization" && some_lack(points, context)) continue;
    if (const auto texts = distinct_texts(points, context); texts.size() == 1 && context.heading != "folder")
      notes.push_back(fmt::format("{:<11} {}", context.heading + ":", *texts.begin()));
  }
  return notes;
}

}  // namespace nightbench
