#include "storage/sweeps.h"

#include <algorithm>

#include "base/json.h"

namespace nightbench {
namespace {

std::vector<SweepId> sweep_ids(Query query) {
  std::vector<SweepId> ids;
  while (query.next()) ids.push_back({query.text(0)});
  return ids;
}

}  // namespace

void insert_sweep(Sqlite& database, const Submission& submission, const std::string& name,
                  size_t total_jobs) {
  Submission stored = submission;
  for (auto& entry : stored.secrets) entry.second.clear();
  database.run(
      "INSERT INTO sweeps (sweep_id, name, submission, run_key, total_jobs, submitted_at, folder) VALUES (?, "
      "?, ?, ?, ?, ?, ?)",
      submission.id, name, to_json_text(stored), submission.run_key, total_jobs, iso_now(),
      submission.folder);
}

void insert_sweep_slot(Sqlite& database, const SweepId& sweep, const SweepSlot& sweep_slot) {
  database.run("INSERT INTO sweep_seats VALUES (?, ?)", sweep, to_json_text(sweep_slot));
}

void save_controls(Sqlite& database, const SweepId& sweep, const SweepControls& controls) {
  database.run("UPDATE sweeps SET paused = ?, until = ? WHERE sweep_id = ?", controls.paused, controls.until,
               sweep);
}

SweepControls load_controls(Sqlite& database, const SweepId& sweep) {
  Query row = database.query("SELECT paused, until, sealed FROM sweeps WHERE sweep_id = ?", sweep);
  if (!row.next()) return {};
  return {row.integer(0) != 0, row.is_null(1) ? std::nullopt : std::optional(row.number(1)),
          row.integer(2) != 0};
}

void uncount_result(Sqlite& database, const SweepId& sweep, Status status) {
  database.run(
      "UPDATE sweep_counts SET seconds = seconds - seconds / jobs, jobs = jobs - 1 WHERE sweep_id = ? AND "
      "status = ?",
      sweep, name_of(status));
}

void count_result(Sqlite& database, const Result& result) {
  database.run(
      "INSERT INTO sweep_counts VALUES (?, ?, 1, max(0, coalesce(86400 * (julianday(?) - julianday(?)), 0))) "
      "ON CONFLICT (sweep_id, status) DO UPDATE SET jobs = jobs + 1, seconds = seconds + excluded.seconds",
      result.job.sweep_id, name_of(result.status), result.finished_at, result.started_at);
}

void save_total_and_waiting(Sqlite& database, const SweepId& sweep, size_t total_jobs,
                            const std::string& waiting) {
  database.run("UPDATE sweeps SET total_jobs = ?, waiting = nullif(?, '') WHERE sweep_id = ?", total_jobs,
               waiting, sweep);
}

void finish_sweep(Sqlite& database, const SweepId& sweep, size_t dropped) {
  database.run(
      "UPDATE sweeps SET finished_at = ?, dropped = dropped + ?, waiting = NULL, paused = 0, sealed = 1, "
      "unannounced = run_key IS "
      "NULL WHERE sweep_id = ?",
      iso_now(), dropped, sweep);
}

void reopen_sweep(Sqlite& database, const SweepId& sweep) {
  database.run(
      "UPDATE sweeps SET finished_at = NULL, until = NULL, unannounced = 0 WHERE sweep_id = ? AND "
      "finished_at IS NOT NULL",
      sweep);
}

std::vector<SweepId> unannounced_sweeps(Sqlite& database) {
  return sweep_ids(database.query("SELECT sweep_id FROM sweeps WHERE unannounced ORDER BY number"));
}

void mark_announced(Sqlite& database, const SweepId& sweep) {
  database.run("UPDATE sweeps SET unannounced = 0 WHERE sweep_id = ?", sweep);
}

std::optional<Submission> load_submission(Sqlite& database, const SweepId& sweep) {
  Query query = database.query("SELECT submission FROM sweeps WHERE sweep_id = ?", sweep);
  return query.next() ? std::optional(from_json_text<Submission>(query.text(0))) : std::nullopt;
}

std::vector<SweepSlot> load_sweep_slots(Sqlite& database, const SweepId& sweep) {
  std::vector<SweepSlot> sweep_slots;
  Query query = database.query("SELECT seat FROM sweep_seats WHERE sweep_id = ? ORDER BY rowid", sweep);
  while (query.next()) sweep_slots.push_back(from_json_text<SweepSlot>(query.text(0)));
  return sweep_slots;
}

std::vector<SweepId> unfinished_sweeps(Sqlite& database) {
  return sweep_ids(database.query("SELECT sweep_id FROM sweeps WHERE finished_at IS NULL ORDER BY number"));
}

std::vector<SweepId> unfinished_fleet_sweeps(Sqlite& database) {
  return sweep_ids(database.query(
      "SELECT sweep_id FROM sweeps WHERE finished_at IS NULL AND run_key IS NULL ORDER BY number"));
}

std::optional<SweepId> unfinished_run(Sqlite& database, const std::string& run_key) {
  Query query = database.query(
      "SELECT sweep_id, finished_at FROM sweeps WHERE run_key = ? ORDER BY number DESC LIMIT 1", run_key);
  return query.next() && query.is_null(1) ? std::optional(SweepId{query.text(0)}) : std::nullopt;
}

std::optional<SweepProgress> sweep_progress(Sqlite& database, const SweepId& sweep) {
  // While this statement is open, the next one reads the same snapshot.
  Query row = database.query(
      "SELECT name, run_key IS NOT NULL, submitted_at, finished_at, waiting, total_jobs, "
      // The jobs of a batch are all leased, but run one at a time.
      "(SELECT count(DISTINCT iif(slot < 0, job_id, agent_id || ' ' || slot)) FROM jobs WHERE sweep_id = ?1 "
      "AND state = 'leased'), dropped FROM sweeps WHERE "
      "sweep_id = ?1",
      sweep);
  if (!row.next()) return std::nullopt;
  const SweepControls controls = load_controls(database, sweep);
  SweepProgress progress{sweep,
                         row.text(0),
                         row.integer(1) != 0,
                         SweepState::running,
                         row.text(2),
                         row.optional_text(3),
                         controls.until,
                         row.optional_text(4),
                         static_cast<size_t>(row.integer(5)),
                         static_cast<size_t>(row.integer(6))};
  progress.dropped = static_cast<size_t>(row.integer(7));
  Seconds busy = 0;
  Query counts =
      database.query("SELECT status, jobs, seconds FROM sweep_counts WHERE sweep_id = ? AND jobs > 0", sweep);
  while (counts.next()) {
    progress.ended[counts.text(0)] = static_cast<size_t>(counts.integer(1));
    busy += counts.number(2);
  }
  const size_t timed = progress.done() - progress.count(Status::skipped) - progress.count(Status::cancelled);
  if (progress.finished_at) {
    progress.state = SweepState::finished;
  } else if (controls.paused) {
    progress.state = SweepState::paused;
  } else if (progress.running == 0 && progress.waiting) {
    progress.state = SweepState::waiting;
  } else if (timed > 0) {
    const size_t left = progress.total - std::min(progress.total, progress.done());
    progress.time_left = busy / static_cast<double>(timed) * static_cast<double>(left) /
                         static_cast<double>(std::max<size_t>(progress.running, 1));
    if (controls.until)
      progress.time_left = std::clamp(*controls.until - wall_now(), 0.0, *progress.time_left);
  }
  return progress;
}

std::vector<SweepProgress> progress_of(Sqlite& database, const std::optional<std::string>& reference) {
  const std::vector<SweepId> ids =
      reference ? std::vector{require_sweep(database, *reference)}
                : sweep_ids(database.query("SELECT sweep_id FROM sweeps WHERE number IN (SELECT number FROM "
                                           "sweeps WHERE finished_at IS NULL "
                                           "UNION ALL SELECT * FROM (SELECT number FROM sweeps WHERE "
                                           "finished_at IS NOT NULL ORDER BY number DESC LIMIT 20)) "
                                           "ORDER BY number"));
  return mapped(ids, [&](const SweepId& id) { return sweep_progress(database, id).value(); });
}

std::optional<SweepId> find_sweep(Sqlite& database, const std::string& reference) {
  if (reference.empty()) return std::nullopt;
  auto found = sweep_ids(
      reference == "last"
          ? database.query("SELECT sweep_id FROM sweeps ORDER BY number DESC LIMIT 1")
          : database.query("SELECT sweep_id FROM sweeps WHERE name = ? ORDER BY number DESC LIMIT 1",
                           reference));
  if (found.empty())
    found = sweep_ids(database.query(
        "SELECT sweep_id FROM sweeps WHERE sweep_id >= ?1 AND sweep_id < ?1 || 'g' LIMIT 2", reference));
  if (found.size() > 1)
    throw input_error("more than one sweep has an id that starts with '{}'; give more digits", reference);
  return found.empty() ? std::nullopt : std::optional(found.front());
}

Error no_such_sweep(const Sqlite& database, const std::string& reference) {
  if (reference == "last") return input_error("{} has no sweeps yet", database.path().native());
  return input_error("no sweep has the name or id '{}'; nightbench status lists them",
                     shorten(reference, 200));
}

SweepId require_sweep(Sqlite& database, const std::string& reference) {
  if (const auto id = find_sweep(database, reference)) return *id;
  throw no_such_sweep(database, reference);
}

}  // namespace nightbench
