#include "views/result_tables.h"

#include "base/json.h"
#include "base/units.h"
#include "core/metrics.h"
#include "views/summary_table.h"

namespace nightbench {
namespace {

// A row for each value that is known, under its dotted path.
void add_leaves(Table& table, const std::string& path, const Json& json) {
  if (json.is_object() || (json.is_array() && !json.empty() && json.front().is_object())) {
    for (const auto& item : json.items())
      add_leaves(table, path.empty() ? item.key() : path + "." + item.key(), item.value());
  } else if (!json.empty()) {
    table.rows.push_back({path, json.is_string() ? json.get<std::string>() : canonical_json(json)});
  }
}

}  // namespace

Table results_for_people(const Rows& results, const std::vector<std::string>& names,
                         const std::vector<std::string>& metrics) {
  Table table{{"result", "trial", "machine", "status"}, {}};
  table.columns.insert(table.columns.end(), names.begin(), names.end());
  table.columns.insert(table.columns.end(), metrics.begin(), metrics.end());
  for (const ResultRow& result : results) {
    std::vector<Cell>& row = table.rows.emplace_back(
        std::vector<Cell>{result.id.text, Cell::figure((result.trial ? std::to_string(*result.trial) : "")),
                          result.machine_name, name_of(result.status)});
    for (const std::string& name : names) row.push_back(parameter_cell(result.params, name));
    for (const std::string& name : metrics) {
      const auto metric = result.metrics.find(name);
      row.push_back(metric == result.metrics.end()
                        ? Cell()
                        : Cell(format_quantity(metric->second.median, metric->second.unit) +
                               (metric->second.has_too_few_samples ? " (too few samples)" : "")));
    }
  }
  return table;
}

Table results_for_programs(const Rows& results, const std::vector<std::string>& columns) {
  Table table{columns, {}};
  table.columns.emplace_back("metrics");
  for (const ResultRow& result : results) {
    std::vector<Cell>& row = table.rows.emplace_back();
    for (const std::string& column : columns) {
      if (column == "params" || column == "hardware") {
        row.push_back(Cell::nested(column == "params"             ? to_json_text(result.params)
                                   : result.hardware_json.empty() ? "null"
                                                                  : result.hardware_json));
      } else {
        row.push_back(Cell(result.column(column)));
      }
    }
    std::map<std::string, double> medians;
    for (const auto& [name, metric] : result.metrics) medians[name] = metric.median;
    row.push_back(Cell::nested(to_json_text(medians)));
  }
  return table;
}

Table record_table(const StoredResult& stored, const ResultRow& labelled, TableFormat format) {
  Json record = parse_json(stored.record);
  record["record_sha256"] = stored.record_sha256;
  if (labelled.retraction) record["retracted"] = *labelled.retraction;
  if (!labelled.tags.empty()) record["tags"] = labelled.tags;
  if (!labelled.notes.empty()) record["notes"] = labelled.notes;
  if (format == TableFormat::json) {
    Table row{{}, {{}}};
    for (const auto& item : record.items()) {
      row.columns.push_back(item.key());
      row.rows[0].push_back(Cell::nested(canonical_json(item.value())));
    }
    return row;
  }
  if (is_for_people(format)) {
    record.erase("metrics");
    record.erase("summaries");
    record.erase("requests");
    record["output"].erase("fingerprint");
    for (Json& run : record["discarded"]) run.erase("metrics");
  }
  Table fields{{"field", "value"}, {}};
  for (const char* first : {"result_id", "status", "error"}) {
    add_leaves(fields, first, record[first]);
    record.erase(first);
  }
  add_leaves(fields, "", record);
  return fields;
}

Table metrics_table(const Result& result) {
  Table table{{"metric", "median", "min", "max", "samples", "warm-ups"}, {}};
  for (const auto& entry : summaries_of(result)) {
    const MetricSummary& summary = entry.second;
    const auto shown = [&](const std::optional<double>& value) {
      return value ? Cell(format_quantity(*value, summary.unit)) : Cell();
    };
    const Samples samples = lookup(result.metrics, entry.first).value_or(Samples{});
    table.rows.push_back(
        {entry.first,
         summary.mean && !summary.median ? Cell("mean " + format_quantity(*summary.mean, summary.unit))
                                         : shown(summary.median),
         shown(summary.min), shown(summary.max), samples.measured().size(), samples.warmups.size()});
  }
  return table;
}

}  // namespace nightbench
