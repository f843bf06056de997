#pragma once

#include <deque>
#include <memory>

#include "coordinator/scheduling/actions.h"
#include "coordinator/scheduling/brief_points.h"
#include "coordinator/scheduling/extra_trials.h"
#include "coordinator/scheduling/job_queue.h"
#include "coordinator/scheduling/score_book.h"

namespace nightbench {

// An unfinished sweep, as the scheduler holds it.
struct ActiveSweep {
  // Jobs that no connected slot can run are skipped `run_on.wait` after `start`; at once if is_of_run().
  ActiveSweep(Submission submitted, std::shared_ptr<const Plan> expanded, Seconds start,
              const SweepControls& set = {});

  // To rebuild a sweep from the database, pass it every job, every SweepSlot to join(), and every Scoring.
  // Then, if the sweep adapts, pass each result that is not superseded, in the order in which they were
  // stored.
  void restore(const JobRecord& job);
  void restore(const Scoring& scoring) { scores.restore(key_of(scoring.job), scoring); }
  void restore(const JobRecord& job, const Result& result);
  JobKey key_of(const JobRecord& job);

  // Returns true if the slot changes which jobs the sweep has.
  bool join(const SweepSlot& sweep_slot, Seconds now);
  void note_opened(const JobKey& key);
  // Adds to a timed job's result what only the sweep knows, and learns from it.
  void note_result(const JobKey& key, Result& result);

  // The job's id depends only on the sweep and the key, so it is the same after any restart.
  JobIdentity identity(const JobKey& key) const;
  Job job(const JobKey& key, const JobIdentity& identity) const;
  // Returns the agent's slot as this sweep sees it, or nothing if the sweep may not run there.
  std::optional<SweepSlot> sweep_slot(const AgentProfile& agent, size_t slot) const;
  void note_duration(const JobKey& key, Seconds took);
  // Estimates a job's duration, with a margin. It is 0 until that point has had a long job on that class.
  Seconds time_needed(const JobKey& key) const;
  size_t total() const { return queue.total() + extra->made() + extra->wanted(); }
  int priority() const { return plan->definition().priority; }
  bool is_of_run() const { return submission.run_key.has_value(); }  // started by `nightbench run`

  Submission submission;
  std::shared_ptr<Plan> growing_plan;  // of a search: the sweep's own copy, which `plan` is too
  std::shared_ptr<const Plan> plan;
  SweepControls controls;
  JobQueue queue;
  std::unique_ptr<ExtraTrials> extra;
  ScoreBook scores;
  std::vector<JobRecord> restored;             // unfinished jobs from the database, for the scheduler
  std::deque<JobId> released;                  // to be given out again, before any others
  size_t open_jobs = 0;                        // out of the queue, and without a result
  std::map<uint32_t, AgentId> first_refusers;  // by point: first agent to report oom or unsupported
  size_t dropped = 0;                          // jobs never created, as the sweep ended early
  std::map<std::pair<std::string, uint32_t>, Seconds> durations;  // by queue and point; the latest
  BriefPoints brief_points;
  uint64_t last_turn = 0;  // when the sweep last got a slot; breaks ties between sweeps
  write::Outlook outlook;  // the job total and reason for waiting, as last written
};

// Returns the job that retries an ended one. Its id depends only on the ended job's id.
JobRecord successor_of(const JobRecord& job, const ResultId& result);

// Returns the submission's plan with its commit ranges expanded. Its models need not be pinned yet.
std::shared_ptr<const Plan> expanded_plan(const Submission& submission);
// Throws an input error unless the submission pins every commit, file and model of its plan.
void check_pins(const Plan& plan, const Submission& submission);
// Returns expanded_plan() after check_pins(). Throws an input error for a bad submission.
std::shared_ptr<const Plan> plan_of(const Submission& submission);

}  // namespace nightbench
