#include "coordinator/persistence.h"

#include <algorithm>

#include "base/overloaded.h"
#include "storage/fleet.h"
#include "storage/jobs.h"
#include "storage/results.h"
#include "storage/sweeps.h"

namespace nightbench {

void store_outcome(Sqlite& database, const write::Outcome& outcome, const PreparedResult& prepared) {
  insert_prepared(database, outcome.result, prepared, outcome.log);
  count_result(database, outcome.result);
}

void apply_write(Sqlite& database, const Write& change) {
  std::visit(
      Overloaded{
          [&](const write::Agent& agent) { save_agent(database, agent.id, agent.profile); },
          [&](const write::Standing& agent) { save_condition(database, agent.id, agent.condition); },
          [&](const write::AgentGone& agent) { disconnect_agent(database, agent.id); },
          [&](const write::Joined& joined) { insert_sweep_slot(database, joined.sweep, joined.sweep_slot); },
          [&](const JobRecord& job) { save_job(database, job); },
          [&](const write::Outcome& outcome) {
            store_outcome(database, outcome, prepare_result(outcome.result));
          },
          [&](const Scoring& scoring) { insert_scoring(database, scoring); },
          [&](const write::Outlook& outlook) {
            save_total_and_waiting(database, outlook.sweep, outlook.total, outlook.waiting);
          },
          [&](const write::Finished& finished) { finish_sweep(database, finished.sweep, finished.dropped); },
      },
      change);
}

void adopt_references(Sqlite& database, ActiveSweep& sweep) {
  for (const std::string& subject : sweep.scores.reference_subjects()) {
    if (const auto reference = find_reference(database, subject)) sweep.scores.adopt(*reference);
  }
}

ActiveSweep restore_sweep(Sqlite& database, const SweepId& id, Seconds start, PreparedPlan& prepared) {
  return with_context("sweep " + id.text, [&] {
    const auto submission = load_submission(database, id);
    if (!submission) throw input_error("it is not in the database");
    ActiveSweep sweep(*submission, prepared.take(*submission), start, load_controls(database, id));
    for_each_job(database, id, [&](const JobRecord& job) { sweep.restore(job); });
    for (const SweepSlot& sweep_slot : load_sweep_slots(database, id)) sweep.join(sweep_slot, start);
    for (const Scoring& scoring : scorings_of(database, id)) sweep.restore(scoring);
    adopt_references(database, sweep);
    for (const EndedJob& ended :
         sweep.plan->definition().adapts() ? ended_jobs_as_stored(database, id) : std::vector<EndedJob>{})
      sweep.restore(ended.job, from_record(find_result(database, ended.result.text).value().record));
    return sweep;
  });
}

std::vector<JobRecord> make_retries(Sqlite& database, const SweepId& sweep, const message::Retry& request) {
  std::vector<JobRecord> successors;
  for (const EndedJob& ended : ended_jobs(database, sweep)) {
    const bool flagged =
        std::ranges::any_of(ended.flags, [&](Flag flag) { return request.flags.contains(flag); });
    if (!flagged && !request.statuses.contains(ended.status)) continue;
    save_job(database, successors.emplace_back(successor_of(ended.job, ended.result)));
    uncount_result(database, sweep, ended.status);
  }
  if (!successors.empty()) reopen_sweep(database, sweep);
  return successors;
}

bool keep_late_result(Sqlite& database, const AgentId& agent, const message::Report& report) {
  const auto ended = find_ended_job(database, report.job_id);
  if (!ended || ended->reported || !ended->job.given_to.contains(agent)) return false;
  Result result;
  try {
    result = from_record(report.record);
  } catch (const Error&) {
    return false;
  }
  if (result.machine_id.empty()) return false;
  JobRecord job = successor_of(ended->job, ended->result);
  job.state = JobRecord::State::done;
  job.identity.attempt = result.job.attempt;
  job.identity.sweep_name = sweep_progress(database, job.identity.sweep_id).value().name;
  job.identity.hardware_class = {job.queue};
  identify(result, job.identity);
  const Result replaced = from_record(find_result(database, ended->result.text).value().record);
  result.supersedes = replaced.id;
  result.reproduces = replaced.reproduces;
  result.adaptive = replaced.adaptive;
  result.confirms = replaced.confirms;
  uncount_result(database, job.identity.sweep_id, ended->status);
  apply_write(database, job);
  apply_write(database, write::Outcome{result, report.log});
  return true;
}

bool has_report(Sqlite& database, const message::Report& report) {
  try {
    if (find_scoring(database, report.job_id)) return true;
    const Result sent = from_record(report.record);
    const JobId late = successor_of({.identity = {.id = report.job_id}}, {}).identity.id;
    return database.integer(
               "SELECT 1 FROM result_rows WHERE job_id IN (?, ?) AND started_at IS ? AND finished_at IS ?",
               report.job_id, late, sent.started_at, sent.finished_at) != 0;
  } catch (const Error& error) {
    if (!error.is_refusal()) throw;
    return false;
  }
}

}  // namespace nightbench
