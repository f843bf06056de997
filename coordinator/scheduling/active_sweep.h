#pragma once

#include <deque>
#include <memory>

#include "coordinator/scheduling/actions.h"
#include "coordinator/scheduling/extra_trials.h"
#include "coordinator/scheduling/job_queue.h"

namespace nightbench {

// An unfinished sweep, as the scheduler holds it.
struct ActiveSweep {
  // Work that nobody attends is skipped `run_on.wait` after `start`; under `run`, at once.
  ActiveSweep(Submission submitted, std::shared_ptr<const Plan> expanded, Seconds start,
              const SweepControls& set = {});

  // Replays what the database holds: every job, then every slot through queue.join, and if its trials are
  // adaptive every result that stands through extra.ended.
  void restore(const JobRecord& job);
  JobKey key_of(const JobRecord& job) const;

  // The job's id depends only on the sweep and the key, so it is the same after any restart.
  JobIdentity identity(const JobKey& key) const;
  Job job(const JobKey& key, const JobIdentity& identity) const;
  // Nothing if the sweep is not for this slot.
  std::optional<SweepSlot> sweep_slot(const AgentProfile& agent, size_t slot) const;
  void note_duration(const JobKey& key, Seconds took);
  // With a margin. It is 0 until a job of that point has run on that class.
  Seconds time_needed(const JobKey& key) const;
  size_t total() const { return queue.total() + extra.made() + extra.wanted(); }
  int priority() const { return plan->definition().priority; }
  bool is_of_run() const { return submission.run_key.has_value(); }

  Submission submission;
  std::shared_ptr<const Plan> plan;
  SweepControls controls;
  JobQueue queue;
  ExtraTrials extra;
  std::vector<JobRecord> restored;             // with no result yet; the scheduler takes them over
  std::deque<JobId> released;                  // to be given out again, before any others
  size_t open_jobs = 0;                        // out of the queue, and without a result
  std::map<uint32_t, AgentId> first_refusers;  // by point: who first ended it oom or unsupported
  size_t dropped = 0;                          // jobs that were never made
  std::map<std::pair<std::string, uint32_t>, Seconds> durations;  // by queue and point; the latest
  uint64_t last_turn = 0;
  write::Outlook outlook;  // as last written
};

// The job that is to replace one which has ended. Its id depends on that job's alone.
JobRecord successor_of(const JobRecord& job, const ResultId& result);

// With the submission's ranges of commits in place. Its models need not be pinned yet.
std::shared_ptr<const Plan> expanded_plan(const Submission& submission);
// Throws an input error unless the submission pins every commit, file and model of its plan.
void check_pins(const Plan& plan, const Submission& submission);
// Checks the submission as the submitter did. Throws an input error.
std::shared_ptr<const Plan> plan_of(const Submission& submission);

}  // namespace nightbench
