#include "coordinator/scheduling/active_sweep.h"

#include "base/digest.h"
#include "base/files.h"
#include "base/random.h"
#include "coordinator/goals/goal_trials.h"
#include "core/known_params.h"
#include "core/metrics.h"
#include "sweeps/commit_ranges.h"

namespace nightbench {
namespace {

JobId retry_id(const JobId& job) { return {short_hash("retry " + job.text)}; }

int retries_between(JobId first, const JobId& latest) {
  constexpr int kMostCounted = 1000;
  int retries = 0;
  for (; first != latest && retries < kMostCounted; ++retries) first = retry_id(first);
  return retries;
}

// A default that a placeholder hands to the command is as good as stated.
std::set<std::string> stated_for_command(const Job& job, std::set<std::string> stated) {
  stated.insert("device");
  std::string written = job.workspace.workdir.value_or("") + param(job.params, "command").spelled();
  if (job.params.contains("build")) written += param(job.params, "build").spelled();
  for (const auto& entry : written.find('{') == std::string::npos ? Params() : job.params) {
    if (written.find("{" + entry.first + "}") != std::string::npos) stated.insert(entry.first);
  }
  return stated;
}

// Placeholders stay in it, since their values are parameters already.
std::string place_of(const Job& job, const std::string& sweep_place) {
  const Path start = job.source && !job.shipped ? "." : sweep_place;
  const Path place = (start / job.workspace.workdir.value_or("") / "").lexically_normal().parent_path();
  return place.empty() ? "." : place;
}

void check_commits(const Plan& plan, const Submission& submission) {
  for (const auto& [repo, revisions] : plan.revisions()) {
    for (const std::string& revision : revisions) {
      if (!submission.sources.empty() &&
          !(submission.sources.contains(repo) && submission.sources.at(repo).commits.contains(revision)))
        throw input_error("{}: the commit {} is not pinned; a range cannot stand in an override",
                          submission.file, shorten(revision, 200));
    }
  }
}

}  // namespace

ActiveSweep::ActiveSweep(Submission submitted, std::shared_ptr<const Plan> expanded, Seconds start,
                         const SweepControls& set)
    : submission(std::move(submitted)),
      growing_plan(expanded->definition().search ? std::make_shared<Plan>(*expanded) : nullptr),
      plan(growing_plan ? growing_plan : std::move(expanded)),
      controls(set),
      queue(plan, seed_from(submission.id.text), is_of_run() ? 0 : plan->definition().run_on.wait, start),
      extra(plan->definition().goal       ? goal_trials(plan, growing_plan)
            : plan->definition().adapts() ? narrowing_trials(plan, seed_from(submission.id.text))
                                          : std::make_unique<ExtraTrials>()),
      scores(plan, submission) {
  if (!controls.sealed) return;
  queue.seal();
  // A retry goes on until the question is answered.
  if (!plan->definition().goal && !plan->definition().gate) extra->stop();
}

JobKey ActiveSweep::key_of(const JobRecord& job) {
  if (growing_plan && job.combination) {
    growing_plan->admit(*job.combination);
    queue.grow();
  }
  const auto point = plan->find(job.identity.point_id);
  if (!point) throw input_error("its plan no longer has the point {}", job.identity.point_id.text);
  return {job.queue, static_cast<uint32_t>(*point), job.identity.trial, job.purpose, job.combination};
}

void ActiveSweep::restore(const JobRecord& job) {
  const JobKey key = key_of(job);
  note_opened(key);
  const bool is_of_queue = key.purpose == JobPurpose::measure && !key.combination;
  if (is_of_queue && !job.supersedes.empty()) {
    queue.claim(key);
  } else if (is_of_queue && std::cmp_less_equal(key.trial, plan->definition().trials)) {
    queue.mark_taken(key);
  }
  if (job.state != JobRecord::State::done) restored.push_back(job);
}

void ActiveSweep::restore(const JobRecord& job, const Result& result) {
  if (!JobQueue::is_stand_in(job.queue)) extra->ended(key_of(job), result);
}

bool ActiveSweep::join(const SweepSlot& sweep_slot, Seconds now) {
  const bool has_changed = queue.join(sweep_slot, now);
  if (has_changed) extra->joined(sweep_slot);
  return has_changed;
}

void ActiveSweep::note_opened(const JobKey& key) {
  if (!is_timed(key.purpose)) return scores.opened(key);
  if (!JobQueue::is_stand_in(key.queue)) extra->opened(key);
}

void ActiveSweep::note_result(const JobKey& key, Result& result) {
  const SweepDefinition& sweep = plan->definition();
  result.reproduces = submission.reproduces;
  result.confirms = key.purpose == JobPurpose::confirm;
  result.adaptive = !result.confirms && (sweep.adaptive || std::cmp_greater(key.trial, sweep.trials));
  result.quality.reset();
  brief_points.note(key, result);
  if (const auto score = result.status == Status::ok ? scores.score_for(key) : std::nullopt)
    add_quality(result, *score);
  if (!JobQueue::is_stand_in(key.queue)) extra->ended(key, result);
}

JobIdentity ActiveSweep::identity(const JobKey& key) const {
  const PointId point = plan->id(key.point);
  return {.id = {short_hash(fmt::format("{} {} {}{} {}", submission.id.text, point.text,
                                        is_timed(key.purpose) ? "" : name_of(key.purpose), key.trial,
                                        key.queue))},
          .sweep_id = submission.id,
          .sweep_name = plan->definition().name,
          .point_id = point,
          .hardware_class = {JobQueue::is_stand_in(key.queue) ? "" : key.queue},
          .trial = key.trial};
}

Job ActiveSweep::job(const JobKey& key, const JobIdentity& identity) const {
  Job job{identity, plan->params(key.point), plan->definition().timeout, submission.folder, std::nullopt};
  const KnownParams known(job.params);
  const PointNeeds needs = needs_of(job.params);
  if (known.model && needs.model_files) job.model = submission.models.at(*known.model);
  if (known.model && needs.tokenizer) job.tokenizer = lookup(submission.tokenizers, *known.model);
  if (needs.workload) job.workload = submission.workloads.at(*needs.workload);
  if (const uint32_t process = plan->process_of(key.point); process != 0)
    job.process_key = fmt::format("{} {} {}", submission.id.text, process, key.trial);
  job.reruns = plan->definition().reruns;
  // A sweep that an earlier release took has pinned none, and its agent says so.
  if (known.repo && !submission.sources.empty()) {
    const PinnedSource& source = submission.sources.at(*known.repo);
    job.source = {source.pack, source.commits.at(revision_of(job.params)), source.sweep_folder,
                  source.manifest};
  }
  job.shipped = submission.shipped;
  job.workspace = plan->definition().workspace;
  job.workspace.commit = submission.shipped_commit;
  job.workspace.dirty = submission.shipped_dirty;
  const bool is_one_file = job.model && job.model->checkpoint && !job.model->checkpoint->config_sha256;
  if (known.engine->is_built_in ? is_one_file : !known.engine->is_black_box)
    job.named = plan->stated(key.point);
  job.models_by_engine = plan->models_by_engine(key.point);
  job.submitted_at = submission.submitted_at;
  job.secrets = submission.secrets;
  job.agent_secrets = plan->definition().secrets;
  if (needs.outside_server && !plan->is_of_one_outside_server())
    std::erase_if(job.agent_secrets,
                  [&](const std::string& name) { return !needs.outside_secrets.contains(name); });
  if (known.engine->is_black_box) job.stated = stated_for_command(job, plan->stated(key.point));
  if (submission.place && runs_own_program(job.params)) job.place = place_of(job, *submission.place);
  if (job.place && !job.source) job.repository = submission.repository;
  job.retries = retries_between(this->identity(key).id, identity.id);
  if (!is_timed(key.purpose)) scores.complete(job, key);
  return job;
}

std::optional<SweepSlot> ActiveSweep::sweep_slot(const AgentProfile& agent, size_t slot) const {
  // The agent of a `run` allows commands, which its user has allowed for that sweep alone.
  if (agent.only_sweep != (is_of_run() ? submission.id : SweepId{})) return std::nullopt;
  if (!plan->definition().is_trusted_by(agent)) return std::nullopt;
  return plan->definition().run_on.sweep_slot(agent, slot);
}

void ActiveSweep::note_duration(const JobKey& key, Seconds took) {
  // A sweep may have a million shorter jobs, and losing one costs nothing.
  constexpr Seconds kWorthKeeping = 10;
  if (!is_timed(key.purpose)) return;
  if (took >= kWorthKeeping) {
    durations[{key.queue, key.point}] = took;
  } else if (!durations.empty()) {
    durations.erase({key.queue, key.point});
  }
}

Seconds ActiveSweep::time_needed(const JobKey& key) const {
  return 1.25 * lookup(durations, std::pair(key.queue, key.point)).value_or(0);
}

JobRecord successor_of(const JobRecord& job, const ResultId& result) {
  JobRecord next{.identity = job.identity,
                 .queue = job.queue,
                 .state = JobRecord::State::released,
                 .supersedes = result,
                 .purpose = job.purpose,
                 .combination = job.combination};
  next.identity.id = retry_id(job.identity.id);
  next.identity.attempt = 0;
  next.identity.pair_id = {};
  return next;
}

std::shared_ptr<const Plan> expanded_plan(const Submission& submission) {
  auto plan = std::make_shared<const Plan>(definition_of(submission));
  check_commits(*plan, submission);
  return plan;
}

void check_pins(const Plan& plan, const Submission& submission) {
  check_commits(plan, submission);
  if (plan.definition().files.empty() == submission.shipped.has_value())
    throw input_error("the submission does not pin its files");
  for (const std::string& workload : plan.workloads()) {
    if (!submission.workloads.contains(workload))
      throw input_error("the submission does not pin the workload {}", workload);
  }
  for (const auto& entry : plan.models()) {
    if (!submission.models.contains(entry.first))
      throw input_error("the submission does not pin the model {}", entry.first);
  }
}

std::shared_ptr<const Plan> plan_of(const Submission& submission) {
  auto plan = expanded_plan(submission);
  check_pins(*plan, submission);
  return plan;
}

}  // namespace nightbench
