#include "storage/catalogue.h"

#include "storage/imports.h"
#include "storage/sweeps.h"

namespace nightbench {
namespace {

// The table `newest (id, position)`: each value of an indexed column, and its newest result. It steps from
// one value to the next, past all the results between.
std::string newest_of_each(std::string_view column) {
  return fmt::format(
      "WITH RECURSIVE ids (id) AS (SELECT min({0}) FROM result_rows UNION ALL "
      "SELECT (SELECT min({0}) FROM result_rows WHERE {0} > id) FROM ids WHERE id IS NOT NULL), "
      "newest (id, position) AS (SELECT id, (SELECT max(number) FROM result_rows WHERE {0} = id) FROM ids "
      "WHERE id IS NOT NULL) ",
      column);
}

std::map<std::string, size_t> read_counts(Query row) {
  std::map<std::string, size_t> counts;
  while (row.next()) counts[row.text(0)] = static_cast<size_t>(row.integer(1));
  return counts;
}

std::optional<SweepEntry> entry_of(Sqlite& database, const SweepId& id) {
  if (auto progress = sweep_progress(database, id)) return SweepEntry{std::move(*progress), false};
  Query row = database.query(
      "SELECT sweep_name, coalesce((SELECT max(imported_at) FROM import_rows WHERE sweep_id = ?1), "
      "finished_at) "
      "FROM result_rows WHERE sweep_id = ?1 ORDER BY number DESC LIMIT 1",
      id);
  if (!row.next()) return std::nullopt;
  SweepProgress progress{.id = id,
                         .name = row.text(0),
                         .state = SweepState::finished,
                         .submitted_at = row.text(1),
                         .finished_at = row.optional_text(1)};
  progress.ended = read_counts(
      database.query("SELECT status, count(*) FROM result_rows r WHERE sweep_id = ? AND NOT EXISTS "
                     "(SELECT 1 FROM result_rows WHERE supersedes = r.result_id) GROUP BY status",
                     id));
  progress.total = progress.done();
  return SweepEntry{progress, true};
}

}  // namespace

std::vector<SweepId> all_sweeps(Sqlite& database) {
  static const std::string select =
      newest_of_each("sweep_id") +
      "SELECT id FROM (SELECT id, position FROM newest UNION ALL "
      "SELECT sweep_id, iif(finished_at IS NULL, (1 << 62) + number, 0) FROM sweeps) GROUP BY id "
      "ORDER BY max(position) DESC";
  std::vector<SweepId> ids;
  for (Query row = database.query(select); row.next();) ids.push_back({row.text(0)});
  return ids;
}

std::optional<SweepEntry> find_sweep_entry(Sqlite& database, const std::string& reference) {
  if (auto entry = entry_of(database, {reference})) return entry;
  if (reference != "last") {
    if (const auto id = find_sweep(database, reference)) return entry_of(database, *id);
  }
  if (const auto id = find_sweep_of_results(database, reference)) return entry_of(database, *id);
  Query named = database.query(
      "SELECT sweep_id FROM result_rows WHERE sweep_name = ? ORDER BY number DESC LIMIT 1", reference);
  return named.next() ? entry_of(database, {named.text(0)}) : std::nullopt;
}

std::optional<SweepId> previous_sweep(Sqlite& database, const SweepId& sweep) {
  Query row = database.query(
      R"(SELECT (SELECT sweep_id FROM result_rows r
                 WHERE r.sweep_name = own.sweep_name AND r.number < own.number AND r.source = own.source AND r.status = 'ok'
                   AND r.retracted_by IS NULL
                   AND coalesce(json_extract(r.traits, '$.folder') = json_extract(own.traits, '$.folder'), 1)
                   AND coalesce(json_extract(r.traits, '$.repository') = json_extract(own.traits, '$.repository'), 1)
                 ORDER BY r.number DESC LIMIT 1)
         FROM (SELECT * FROM result_rows WHERE sweep_id = ? ORDER BY number LIMIT 1) own)",
      sweep);
  return row.next() && !row.is_null(0) ? std::optional(SweepId{row.text(0)}) : std::nullopt;
}

size_t count_of_sweep(Sqlite& database, const SweepId& sweep, size_t most) {
  return static_cast<size_t>(database.integer(
      "SELECT count(*) FROM (SELECT 1 FROM result_rows WHERE sweep_id = ? LIMIT ?)", sweep, most));
}

size_t count_of_checkpoint(Sqlite& database, const std::string& sha256, size_t most) {
  return static_cast<size_t>(database.integer(
      "SELECT count(*) FROM (SELECT 1 FROM result_rows WHERE checkpoint_sha256 = ? LIMIT ?)", sha256, most));
}

size_t count_of_all(Sqlite& database) {
  return chain_length(database) -
         static_cast<size_t>(database.integer(
             "SELECT (SELECT count(*) FROM withdrawal_rows) + (SELECT count(*) FROM purged_rows)"));
}

size_t chain_length(Sqlite& database) {
  return static_cast<size_t>(database.integer("SELECT max(result) FROM chain_rows"));
}

std::map<std::string, size_t> counts_by_status(Sqlite& database) {
  return read_counts(database.query("SELECT status, sum(jobs) FROM sweep_counts GROUP BY status"));
}

std::vector<CheckpointEntry> all_checkpoints(Sqlite& database) {
  static const std::string select = newest_of_each("checkpoint_sha256") +
                                    "SELECT id, model, started_at FROM newest CROSS JOIN result_rows ON "
                                    "number = position ORDER BY position DESC";
  std::vector<CheckpointEntry> entries;
  for (Query row = database.query(select); row.next();)
    entries.push_back({row.text(0), row.optional_text(1), row.optional_text(2)});
  return entries;
}

std::vector<JobSpan> newest_spans(Sqlite& database, size_t most) {
  std::vector<JobSpan> spans;
  Query row = database.query(
      "SELECT result_id, sweep_id, sweep_name, machine_id, machine_name, status, started_at, r.finished_at "
      "FROM result_rows r CROSS JOIN sweeps USING (sweep_id) "
      "WHERE r.number > (SELECT max(number) FROM result_rows) - ? AND machine_id IS NOT NULL ORDER BY "
      "r.number DESC",
      most);
  while (row.next()) {
    const auto start = parse_time(row.text(6));
    const auto end = parse_time(row.text(7));
    if (start && end)
      spans.push_back({{row.text(0)},
                       {row.text(1)},
                       row.text(2),
                       {row.text(3)},
                       row.text(4),
                       parse_name<Status>(row.text(5)),
                       start->seconds,
                       end->seconds});
  }
  return spans;
}

}  // namespace nightbench
