#include "storage/jobs.h"

#include "base/json.h"

namespace nightbench {
namespace {

// The first columns are those of `jobs`.
JobRecord read_job(const Query& row) {
  const auto small = [&](int column) { return static_cast<int>(row.integer(column)); };
  return {{.id = {row.text(0)},
           .sweep_id = {row.text(1)},
           .point_id = {row.text(3)},
           .trial = small(4),
           .attempt = small(5),
           .pair_id = {row.text(6)}},
          row.text(2),
          parse_name<JobRecord::State>(row.text(9)),
          {row.text(7)},
          small(8),
          from_json_text<std::set<AgentId>>(row.text(10)),
          row.text(11),
          from_json_text<std::set<std::string>>(row.text(12)),
          {row.text(13)},
          parse_name<JobPurpose>(row.text(14)),
          row.is_null(15) ? std::nullopt : std::optional(static_cast<uint64_t>(row.integer(15)))};
}

std::vector<EndedJob> select_ended(Sqlite& database, const std::string& condition, const std::string& value,
                                   const std::string& order = "j.trial, r.number") {
  std::vector<EndedJob> ended;
  Query row = database.query(
      "SELECT j.*, r.result_id, r.status, r.flags, r.machine_id IS NOT NULL FROM jobs j JOIN result_rows r "
      "USING (job_id) "
      "WHERE NOT EXISTS (SELECT 1 FROM jobs WHERE supersedes = r.result_id) AND " +
          condition + " ORDER BY " + order,
      value);
  while (row.next()) {
    ended.push_back({read_job(row),
                     {row.text(16)},
                     parse_name<Status>(row.text(17)),
                     from_json_text<std::set<Flag>>(row.text(18)),
                     row.integer(19) != 0});
  }
  return ended;
}

std::vector<Scoring> select_scorings(Sqlite& database, const std::string& condition,
                                     const std::string& value) {
  std::vector<Scoring> scorings;
  Query row = database.query(
      "SELECT j.*, s.subject, s.is_final, s.score, s.log, s.distributions FROM scoring_rows s JOIN jobs j "
      "USING (job_id) "
      "WHERE " +
          condition,
      value);
  while (row.next()) {
    scorings.push_back({read_job(row), row.text(16), row.integer(17) != 0,
                        from_json_text<QualityScore>(row.text(18)), row.text(19)});
    scorings.back().score.distributions = row.optional_text(20);
  }
  return scorings;
}

}  // namespace

void save_job(Sqlite& database, const JobRecord& job) {
  const JobIdentity& identity = job.identity;
  // An update leaves alone the indexes that a replacement would take the row out of, and put it into again.
  database.run(
      "INSERT INTO jobs VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16) "
      "ON CONFLICT (job_id) DO UPDATE SET queue = ?3, attempt = ?6, pair_id = ?7, agent_id = ?8, slot = ?9, "
      "state = ?10, given_to = ?11, incarnation = ?12, victims = ?13",
      identity.id, identity.sweep_id, job.queue, identity.point_id, identity.trial, identity.attempt,
      identity.pair_id, job.agent, job.slot, name_of(job.state), to_json_text(job.given_to), job.incarnation,
      to_json_text(job.lost_incarnations), job.supersedes, name_of(job.purpose), job.combination);
}

void for_each_job(Sqlite& database, const SweepId& sweep,
                  const std::function<void(const JobRecord&)>& visit) {
  for (Query row = database.query("SELECT * FROM jobs WHERE sweep_id = ? ORDER BY trial", sweep); row.next();)
    visit(read_job(row));
}

std::vector<JobRecord> leased_jobs(Sqlite& database, const SweepId& sweep) {
  std::vector<JobRecord> jobs;
  for (Query row = database.query("SELECT * FROM jobs WHERE sweep_id = ? AND state = 'leased' GROUP BY "
                                  "agent_id, iif(slot < 0, job_id, slot)",
                                  sweep);
       row.next();)
    jobs.push_back(read_job(row));
  return jobs;
}

std::optional<EndedJob> find_ended_job(Sqlite& database, const JobId& job) {
  std::vector<EndedJob> found = select_ended(database, "j.job_id = ?", job.text);
  return found.empty() ? std::nullopt : std::optional(std::move(found.front()));
}

std::vector<EndedJob> ended_jobs(Sqlite& database, const SweepId& sweep) {
  return select_ended(database, "j.sweep_id = ?", sweep.text);
}

std::vector<EndedJob> ended_jobs_as_stored(Sqlite& database, const SweepId& sweep) {
  return select_ended(database, "j.sweep_id = ?", sweep.text, "r.number");
}

void insert_scoring(Sqlite& database, const Scoring& scoring) {
  QualityScore score = scoring.score;
  const std::optional<std::string> distributions = std::exchange(score.distributions, {});
  database.run("INSERT INTO scoring_rows VALUES (NULL, ?, ?, ?, ?, ?, ?, ?)", scoring.job.identity.id,
               scoring.job.identity.sweep_id, scoring.subject, scoring.is_final, to_json_text(score),
               scoring.log, distributions);
}

std::vector<Scoring> scorings_of(Sqlite& database, const SweepId& sweep) {
  return select_scorings(database, "s.sweep_id = ? ORDER BY s.number", sweep.text);
}

std::optional<Scoring> find_scoring(Sqlite& database, const JobId& job) {
  std::vector<Scoring> found = select_scorings(database, "s.job_id = ?", job.text);
  return found.empty() ? std::nullopt : std::optional(std::move(found.front()));
}

std::optional<Scoring> find_reference(Sqlite& database, const std::string& subject) {
  std::vector<Scoring> found = select_scorings(
      database, "s.subject = ? AND s.distributions IS NOT NULL ORDER BY s.number LIMIT 1", subject);
  return found.empty() ? std::nullopt : std::optional(std::move(found.front()));
}

}  // namespace nightbench
