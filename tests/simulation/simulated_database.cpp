#include "tests/simulation/simulated_database.h"

#include <algorithm>

#include "coordinator/scheduling/scheduler.h"

namespace nightbench {

void SimulatedDatabase::apply(const Write& change) {
  if (const auto* job = std::get_if<JobRecord>(&change)) apply_job(*job);
  if (const auto* joined = std::get_if<write::Joined>(&change))
    sweeps.at(joined->sweep).sweep_slots.push_back(joined->sweep_slot);
  if (const auto* outlook = std::get_if<write::Outlook>(&change))
    sweeps.at(outlook->sweep).total = outlook->total;
  if (const auto* outcome = std::get_if<write::Outcome>(&change)) apply_result(outcome->result);
  if (const auto* scoring = std::get_if<Scoring>(&change)) {
    require(!has_ended(scoring->job.identity.id), "a job has one score");
    scorings.push_back(*scoring);
  }
  if (const auto* finished = std::get_if<write::Finished>(&change)) apply_finish(finished->sweep);
}

void SimulatedDatabase::apply_job(const JobRecord& job) {
  require(!has_ended(job.identity.id), "a job that has its result is not given out again");
  require(!sweeps.at(job.identity.sweep_id).finished, "a finished sweep makes no job");
  JobRecord& stored = jobs[job.identity.id];
  require(job.identity.attempt >= stored.identity.attempt, "attempts count upward");
  require(std::ranges::includes(job.given_to, stored.given_to),
          "an agent that was given a job may always report it");
  stored = job;
}

void SimulatedDatabase::apply_result(const Result& result) {
  const JobIdentity& job = result.job;
  const Sweep& sweep = sweeps.at(job.sweep_id);
  require(jobs.at(job.id).state == JobRecord::State::done, "a job ends with its result");
  if (result.machine_name) {
    require(runs.contains({job.id, *result.machine_name}), "a result comes from a run");
    require(job.hardware_class == hardware_class(result.hardware.value()),
            "a result is filed under its own hardware");
  } else if (result.status == Status::failed) {
    require(jobs.at(job.id).lost_incarnations.size() == Scheduler::kMostAgentsLost,
            "a job is given up on after three agents, no sooner");
  } else {
    // A search that no machine has joined has one job in place of those that it will choose.
    const bool is_placeholder = sweep.plan->definition().search && job.hardware_class.empty();
    require(result.status == Status::cancelled ? sweep.was_cancelled : sweep.had_until || is_placeholder,
            "no job is dropped unasked");
  }
  for (const auto& [other_id, other] : results) {
    require(
        job.pair_id.empty() || other.job.pair_id != job.pair_id || other.machine_name == result.machine_name,
        "a pair runs on one machine");
  }
  require(results.emplace(job.id, result).second, "a job has one result");
  result_order.push_back(job.id);
  require(result.status != Status::ok || !sweep.plan->scores_quality() ||
              (result.quality && result.quality->absent != "it has not been scored"),
          "a timed job runs after its scoring");
}

void SimulatedDatabase::apply_finish(const SweepId& id) {
  Sweep& sweep = sweeps.at(id);
  for (const auto& [job_id, job] : jobs)
    require(job.identity.sweep_id != id || has_ended(job_id), "a sweep ends with a result for each job");
  const std::vector<const Result*> current = current_results(id);
  require(current.size() == sweep.total, "a sweep's total is the number of its results");
  const SweepDefinition& definition = sweep.plan->definition();
  const size_t rounds = definition.search ? 0 : sweep.plan->size() * definition.trials;
  require(sweep.controls.sealed || sweep.was_cancelled || sweep.had_until ||
              current.size() >= std::max<size_t>(rounds, 1),
          "every job runs");
  const auto has_class = [](const Result* result) { return !result->job.hardware_class.empty(); };
  require(!definition.search ||
              static_cast<size_t>(std::ranges::count_if(current, has_class)) <= definition.search->jobs,
          "a search keeps to its budget");
  std::map<ClassId, std::set<std::pair<PointId, int>>> covered;
  for (const Result* result : current) {
    const bool is_new =
        covered[result->job.hardware_class].emplace(result->job.point_id, result->job.trial).second;
    require(is_new || result->job.hardware_class.empty(), "no class has a trial twice");
  }
  for (const SweepSlot& sweep_slot : sweep.controls.sealed ? std::vector<SweepSlot>{} : sweep.sweep_slots) {
    size_t most_gpus = 1;
    for (size_t point = 0; point < sweep.plan->size(); ++point)
      most_gpus = std::max(most_gpus, sweep.plan->gpu_count(point));
    const size_t count = covered[sweep_slot.hardware_class].size();
    require(sweep_slot.gpus < most_gpus || (definition.adapts() ? count >= rounds : count == rounds),
            "each class has each trial of each point");
  }
  sweep.finished = sweep.controls.sealed = true;
  sweep.controls.paused = false;
}

std::vector<const Result*> SimulatedDatabase::current_results(const SweepId& sweep) const {
  std::set<ResultId> replaced;
  for (const auto& entry : jobs) replaced.insert(entry.second.supersedes);
  std::vector<const Result*> current;
  for (const JobId& job : result_order) {
    const Result& result = results.at(job);
    if (result.job.sweep_id == sweep && !replaced.contains(result.id)) current.push_back(&result);
  }
  return current;
}

bool SimulatedDatabase::has_ended(const JobId& job) const {
  return results.contains(job) || std::ranges::any_of(scorings, [&](const Scoring& scoring) {
           return scoring.job.identity.id == job;
         });
}

}  // namespace nightbench
