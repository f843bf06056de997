#include "web/json_routes.h"

#include "base/json.h"
#include "views/answer_text.h"
#include "views/audit_tables.h"
#include "views/comparison_tables.h"
#include "views/history_tables.h"
#include "views/progress_text.h"
#include "views/result_tables.h"
#include "views/summary_table.h"

namespace nightbench {
namespace {

Json rows_of(const Table& table) { return parse_json(render(table, TableFormat::json)); }

Json listed(Json rows, const std::optional<Address>& next) {
  return {{"rows", std::move(rows)}, {"next", next ? Json(next->text()) : Json()}};
}

Json sweep_row(const SweepEntry& entry) {
  Json row = rows_of(status_table({entry.progress}, TableFormat::json)).at(0);
  row["imported"] = entry.imported;
  return row;
}

}  // namespace

std::string sweeps_json(const Visit& visit) {
  const std::vector<SweepId> sweeps = visit.sweeps();
  const Paging paging = visit.paging(sweeps.size(), 50);
  Json rows = Json::array();
  for (const SweepId& id : paging.of(sweeps)) rows.push_back(sweep_row(visit.sweep(id.text)));
  return canonical_json(listed(rows, paging.next));
}

std::string sweep_json(const Visit& visit) {
  const SweepEntry entry = visit.sweep(visit.subject);
  Json row = sweep_row(entry);
  const Brief brief = visit.brief(entry.progress.id);
  row["summary"] =
      rows_of(summary_for_programs(brief,
                                   brief.whole ? answer_of(visit.database, entry.progress.id) : std::nullopt))
          .at(0);
  return canonical_json(row);
}

std::string points_json(const Visit& visit) {
  const Brief brief = visit.brief({});
  if (!brief.whole)
    throw input_error("this would sum up over {} results; narrow the filter, or use nightbench query",
                      kMostResultsAtOnce);
  const Paging paging = visit.paging(brief.points.size(), 100);
  const auto metric = visit.address.get("metric");
  const Table table =
      summary_table(paging.of(brief.points), metric ? std::vector{*metric} : headline_metrics(brief.points),
                    TableFormat::json);
  return canonical_json(listed(rows_of(table), paging.next));
}

std::string results_json(const Visit& visit) {
  const Slice slice = visit.results();
  return canonical_json(listed(
      rows_of(results_for_programs(slice.rows, result_columns(visit.database))),
      slice.next ? std::optional(visit.address.with("before", std::to_string(*slice.next))) : std::nullopt));
}

std::string result_json(const Visit& visit) {
  const StoredResult stored = visit.result();
  Json record = parse_json(stored.record);
  record.update({{"record_sha256", stored.record_sha256}, {"log", repair_utf8(stored.log)}});
  return canonical_json(record);
}

std::string history_json(const Visit& visit) {
  const Histories histories = visit.histories();
  const Paging paging = visit.paging(histories.list.size(), 50);
  Json answer = listed(rows_of(steps_for_programs(paging.of(histories.list))), paging.next);
  for (Json& row : answer["rows"]) row["history"] = row["history"].get<size_t>() + paging.first;
  answer["whole"] = histories.whole;
  return canonical_json(answer);
}

std::string checkpoints_json(const Visit& visit) {
  const std::vector<CheckpointEntry> entries = visit.checkpoints();
  const Paging paging = visit.paging(entries.size(), 50);
  return canonical_json(listed(encode(paging.of(entries)), paging.next));
}

std::string checkpoint_json(const Visit& visit) {
  std::string rows;
  write_audit_for_programs(visit.audit(), TableFormat::json, [&](std::string_view piece) { rows += piece; });
  return canonical_json(parse_json(rows).at(0));
}

std::string compare_json(const Visit& visit) {
  const Comparison comparison = visit.comparison();
  const Paging paging = visit.paging(comparison.rows.size(), 100);
  const Table table = comparison_for_programs(comparison, comparison.verdicts(kDefaultMargin), nullptr,
                                              paging.first, paging.end);
  return canonical_json(listed(rows_of(table), paging.next));
}

std::string fleet_json(const Visit& visit) {
  const FleetState fleet = visit.fleet();
  Json agents = rows_of(agents_table(fleet.agents, TableFormat::json));
  for (size_t index = 0; index < fleet.agents.size(); ++index) {
    const AgentView& agent = fleet.agents[index];
    agents[index]["jobs"] =
        agent.is_here() && fleet.jobs.contains(agent.id) ? encode(fleet.jobs.at(agent.id)) : Json::array();
  }
  return canonical_json({{"coordinator_up", fleet.coordinator_up},
                         {"agents", agents},
                         {"queue", rows_of(status_table(fleet.queue, TableFormat::json))}});
}

std::string timeline_json(const Visit& visit) {
  const std::vector<JobSpan> spans = visit.last_night();
  const Paging paging = visit.paging(spans.size(), 1000);
  Json rows = Json::array();
  for (const JobSpan& span : paging.of(spans))
    rows.push_back({{"result_id", span.result.text},
                    {"sweep_id", span.sweep.text},
                    {"sweep_name", span.sweep_name},
                    {"machine_id", span.machine.text},
                    {"machine_name", span.machine_name},
                    {"status", name_of(span.status)},
                    {"started_at", iso_time(span.start)},
                    {"finished_at", iso_time(span.end)}});
  return canonical_json(listed(rows, paging.next));
}

std::string error_json(const std::string& message) {
  return canonical_json({{"error", repair_utf8(message)}});
}

}  // namespace nightbench
