#include "views/audit_tables.h"

#include "analysis/environment.h"
#include "base/json.h"
#include "core/fingerprint.h"
#include "formats/long_table.h"
#include "views/summary_table.h"

namespace nightbench {
namespace {

std::vector<std::string> audit_group_of(const ResultRow& row) {
  return {row.hardware_class.text, row.engine, row.device, row.precision, commit_text(row)};
}

Table audit_heading(const std::vector<std::string>& more) {
  Table table{{"hardware", "engine", "device", "precision", "commit"}, {}};
  table.columns.insert(table.columns.end(), more.begin(), more.end());
  return table;
}

void add_audit_row(Table& table, const std::vector<std::string>& group, std::initializer_list<Cell> more) {
  std::vector<Cell>& row = table.rows.emplace_back();
  for (const std::string& text : group) row.emplace_back(text.empty() ? "unknown" : text);
  row.insert(row.end(), more);
}

}  // namespace

Table audit_listing(const Audit& audit) {
  struct Counts {
    size_t results = 0, ok = 0, checked = 0;
  };
  std::map<std::vector<std::string>, Counts> groups;
  for (const ResultRow& row : audit.results) {
    Counts& counts = groups[audit_group_of(row)];
    ++counts.results;
    counts.ok += static_cast<size_t>(row.is_ok());
    counts.checked += static_cast<size_t>(!row.output_sha256.empty());
  }
  Table table = audit_heading({"results", "ok", "with an output"});
  for (const auto& [group, counts] : groups)
    add_audit_row(table, group, {counts.results, counts.ok, counts.checked});
  return table;
}

Rows listed_results(const Audit& audit) {
  std::map<std::vector<std::string>, Rows::Indices> groups;
  for (uint32_t index = 0; const ResultRow& row : audit.results)
    groups[audit_group_of(row)].push_back(index++);
  Rows::Indices order;
  for (const auto& group : groups) order.insert(order.end(), group.second.begin(), group.second.end());
  return audit.results.picked(std::move(order));
}

Table audited_results(const Rows& results) {
  Table table = audit_heading({"result", "status", "output"});
  for (const ResultRow& row : results)
    add_audit_row(table, audit_group_of(row),
                  {row.id.text, name_of(row.status) + (row.superseded ? ", superseded" : ""),
                   abbreviated(row.output_sha256)});
  return table;
}

void write_audit_for_programs(const Audit& audit, TableFormat format, const TextSink& sink) {
  const Rows results = listed_results(audit);
  const auto entry_at = [&](size_t index) {
    const Rows::Item row = results.at(index);
    std::map<std::string, std::optional<Value>> entry = {{"superseded", Value(row->superseded)}};
    for (const char* column : {"result_id", "status", "hardware_class", "engine", "device", "precision",
                               "code_commit", "code_dirty", "series_id", "output_sha256"})
      entry[column] = row->column(column);
    return to_json_text(entry);
  };
  write_with_long_list({{"checkpoint_sha256", "verdict", "tolerance_version", "result_count", "agreeing",
                         "findings", "results"},
                        {{audit.checkpoint, name_of(audit.verdict), kToleranceVersion, results.size(),
                          audit.agreeing, Cell::nested(to_json_text(audit.findings)), Cell()}}},
                       LazyList<std::string>::made_by(results.size(), entry_at), format, sink);
}

std::string agreement_text(const Audit& audit) {
  return fmt::format(
      "{} with another in output, under tolerances of version {}",
      audit.agreeing == 0 ? "no result agrees" : fmt::format("{} results agree", audit.agreeing),
      kToleranceVersion);
}

}  // namespace nightbench
