#include "views/audit_tables.h"

#include "analysis/environment.h"
#include "base/json.h"
#include "core/fingerprint.h"
#include "views/summary_table.h"

namespace nightbench {
namespace {

using AuditGroups = std::map<std::vector<std::string>, std::vector<const ResultRow*>>;

// By hardware, engine, device, precision and commit.
AuditGroups audit_groups(const Audit& audit) {
  AuditGroups groups;
  for (const ResultRow& row : audit.results)
    groups[{row.hardware_class.text, row.engine, row.device, row.precision, commit_text(row)}].push_back(
        &row);
  return groups;
}

}  // namespace

Table audit_listing(const Audit& audit, bool each) {
  Table table{{"hardware", "engine", "device", "precision", "commit"}, {}};
  const auto more =
      each ? spellings("result", "status", "output") : spellings("results", "ok", "with an output");
  table.columns.insert(table.columns.end(), more.begin(), more.end());
  for (const auto& [key, rows] : audit_groups(audit)) {
    std::vector<Cell> shared;
    for (const std::string& text : key) shared.emplace_back(text.empty() ? "unknown" : text);
    const auto add_row = [&](std::initializer_list<Cell> cells) {
      std::vector<Cell>& row = table.rows.emplace_back(shared);
      row.insert(row.end(), cells);
    };
    size_t ok = 0;
    size_t checked = 0;
    for (const ResultRow* row : rows) {
      ok += static_cast<size_t>(row->is_ok());
      checked += static_cast<size_t>(!row->output_sha256.empty());
      if (each)
        add_row({row->id.text, name_of(row->status) + (row->superseded ? ", superseded" : ""),
                 abbreviated(row->output_sha256)});
    }
    if (!each) add_row({rows.size(), ok, checked});
  }
  return table;
}

Table audit_for_programs(const Audit& audit) {
  Json results = Json::array();
  for (const auto& group : audit_groups(audit)) {
    for (const ResultRow* row : group.second) {
      Json& entry = results.emplace_back(Json{{"superseded", row->superseded}});
      for (const char* column : {"result_id", "status", "hardware_class", "engine", "device", "precision",
                                 "code_commit", "code_dirty", "series_id", "output_sha256"})
        entry[column] = encode(row->column(column));
    }
  }
  return {{"checkpoint_sha256", "verdict", "tolerance_version", "result_count", "agreeing", "findings",
           "results"},
          {{audit.checkpoint, name_of(audit.verdict), kToleranceVersion, audit.results.size(), audit.agreeing,
            Cell::nested(to_json_text(audit.findings)), Cell::nested(canonical_json(results))}}};
}

std::string agreement_text(const Audit& audit) {
  return fmt::format(
      "{} with another in output, under tolerances of version {}",
      audit.agreeing == 0 ? "no result agrees" : fmt::format("{} results agree", audit.agreeing),
      kToleranceVersion);
}

}  // namespace nightbench
