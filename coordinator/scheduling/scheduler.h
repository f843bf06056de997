#pragma once

#include <algorithm>
#include <deque>
#include <functional>
#include <map>
#include <set>
#include <utility>

#include "coordinator/scheduling/active_sweep.h"
#include "coordinator/scheduling/failure_streak.h"

namespace nightbench {

// Decides which job runs where. It is a pure state machine: each call takes an event and the time, and
// returns what to write and send. It has no socket, clock or disk, so the same events always give the same
// actions.
//
// A job that is given out is leased to a slot. Heartbeats that list it renew the lease; a lease that runs out
// puts the job back. A job keeps only the first result to arrive from any agent that was ever given it.
class Scheduler {
 public:
  // A job ends failed once this many agents have vanished while they had it.
  static constexpr size_t kMostAgentsLost = 3;
  // A job ends `timeout` once it has twice run for this share of an agent's time limit without finishing. An
  // agent with this share of its time left may be given any job.
  static constexpr double kNearlyAllTime = 0.9;
  // When a sweep is stopped early, about this many of its queued jobs get a result. The rest are dropped.
  static constexpr size_t kMostUnreached = 10'000;
  // A batch has up to this many jobs, whose last trials took up to kLongestBatch together. None of them
  // starts later than kBatchWindow after the agent got them.
  static constexpr size_t kMostInBatch = 32;
  static constexpr Seconds kLongestBatch = 0.1;
  static constexpr Seconds kBatchWindow = 0.25;

  explicit Scheduler(Seconds lease = kDefaultLease) : lease_(lease) {}

  // The wall clock is used for a sweep's `until` and never for leases, so it may jump.
  void set_wall_clock(double seconds_since_1970) { wall_ = seconds_since_1970; }

  Actions on_sweep(ActiveSweep sweep, Seconds now);
  // The next four functions require has(id).
  void set_secrets(const SweepId& id, const Secrets& secrets) { sweeps_.at(id).submission.secrets = secrets; }
  Actions on_controls(const SweepId& id, const SweepControls& controls, Seconds now);
  Actions on_cancel(const SweepId& id, Seconds now);
  Actions on_retry(const SweepId& id, const std::vector<JobRecord>& successors, Seconds now);

  Actions on_hello(const AgentId& id, const message::Hello& hello, Seconds now);
  // The next two functions require knows(id).
  Actions on_heartbeat(const AgentId& id, const message::Heartbeat& heartbeat, Seconds now);
  // `is_stored` tells whether the database has the report of a job that this agent does not hold.
  Actions on_report(const AgentId& id, const message::Report& report, Seconds now, bool is_stored = true);
  Actions on_goodbye(const AgentId& id, Seconds now);
  // Call it about once a second, after the messages that have arrived.
  Actions on_tick(Seconds now);

  bool knows(const AgentId& agent) const { return agents_.contains(agent); }
  bool has(const SweepId& sweep) const { return sweeps_.contains(sweep); }
  bool is_open(const JobId& job) const { return jobs_.contains(job); }
  bool awaits(const AgentId& agent, const JobId& job) const {
    return is_open(job) && jobs_.at(job).record.given_to.contains(agent);
  }
  bool has_work() const;
  // Returns the job if it is open and was given to the agent or is queued in one of its slots; else nothing.
  std::optional<Job> job_given_to(const AgentId& agent, const JobId& id) const;
  const Submission& submission(const SweepId& sweep) const { return sweeps_.at(sweep).submission; }

 private:
  static constexpr int kNoSlot = -1;  // the job has ended on its agent, and its result is on the way

  struct OpenJob {
    JobKey key;
    JobRecord record;
    Seconds expires = 0;
    int limits_outlasted = 0;

    bool is_leased() const { return record.state == JobRecord::State::leased; }
    // Whether one more lost agent would fail the job. It then runs alone, to rule out other jobs.
    bool is_suspect() const { return record.lost_incarnations.size() + 1 >= kMostAgentsLost; }
    bool is_leased_to(const AgentId& agent) const { return is_leased() && record.agent == agent; }
  };
  struct Share {  // one sweep's use of one slot
    SweepSlot sweep_slot;
    Seconds used = 0;  // how much of the slot's time this sweep has had
  };
  struct SlotState {
    JobId job;  // empty when the slot is free
    Seconds busy_since = 0;
    std::vector<JobId> followers;  // the rest of `job`'s batch, which are leased too
    std::deque<JobId> group;       // the jobs that run next: see Plan::group
    std::map<SweepId, Share> shares;
    // For work on several GPUs: all the slots of those, and a slot of each. They count only while
    // is_active().
    std::vector<int> claimed, gpus;
    uint64_t waits_since = 0;  // the turn at which the group claimed them; 0 once it has them

    bool is_active() const { return !job.empty() || !group.empty(); }
    bool claims(int slot) const { return is_active() && std::ranges::count(claimed, slot) > 0; }
  };
  struct AgentState {
    AgentProfile profile;
    std::vector<SlotState> slots;
    Seconds heard_at = 0;
    AgentCondition told;     // as the agent last reported it
    AgentCondition written;  // as last written to the database
    FailureStreaks streaks;
    std::optional<Seconds> leaves_at{};
    Seconds time_limit = 0;
    bool takes_batches = false;
    // The results that it came back with, idle. A job would be timed beside their delivery, so it gets none
    // until they are here, or it is past `delivers_until`.
    std::set<JobId> undelivered{};
    Seconds delivers_until = 0;

    bool takes_jobs() const { return told.state == AgentCondition::State::ready; }
  };

  Actions take_actions() { return std::exchange(actions_, {}); }
  ActiveSweep& sweep_of(const OpenJob& job) { return sweeps_.at(job.record.identity.sweep_id); }
  std::vector<JobId> jobs_where(const std::function<bool(const OpenJob&)>& holds) const;
  // These two take no longer in a larger fleet, which may come or go all at once.
  std::vector<JobId> jobs_given_to(const AgentId& agent) const;
  std::vector<JobId> jobs_leased_to(const AgentId& agent) const;
  void unlist(const OpenJob& job);  // from given_jobs_, before the job is erased

  // scheduler.cpp: agents and leases.
  Result read_report(const message::Report& report, const OpenJob& job);
  void hear(const AgentId& id, const message::Heartbeat& heartbeat);
  void reconcile(const AgentId& id, const std::vector<HeldJob>& held);
  void write_standing(const AgentId& id);  // records the agent's condition, if it has changed
  void drop_agent(const AgentId& id, bool vanished);
  SlotState* slot_of(const OpenJob& job);
  bool is_in_a_group(const OpenJob& job) const;
  void vacate(const OpenJob& job);
  void lease(OpenJob& job, const AgentId& agent, int slot);
  void release(OpenJob& job);
  void hand_back(OpenJob& job, const AgentState& agent);
  void release_group(SlotState& slot);
  void on_job_lost(OpenJob& job);
  void close(OpenJob& job, Result result, std::string log);
  void close_unrun(OpenJob& job, Status status, const std::string& reason);

  // scheduler_dispatch.cpp: which job a free slot gets.
  void add_agent_slots(AgentState& agent, ActiveSweep& sweep);
  void fill_slots(const AgentId& id);
  void fill_all_slots();
  // After one agent has let go of some work. In a large fleet, the others get that at the next tick.
  void offer_freed_work();
  void start_job(const AgentId& id, int index, bool starts_group);
  std::vector<Job> partners_to_prepare(const SlotState& slot, const Job& first);
  void choose_work(const AgentState& agent, SlotState& slot);
  bool has_time_for(const AgentState& agent, Seconds needed) const;
  bool has_substitute(const AgentState& agent, const SweepId& sweep, const SweepSlot& sweep_slot) const;
  // Fills `slot.group` and returns true if the sweep has work. Also returns true, with an empty group, if the
  // slot must stay free so that a suspect job (see is_suspect) can run alone.
  bool take_work(ActiveSweep& sweep, const AgentState& agent, const SweepSlot& sweep_slot, SlotState& slot);
  bool is_server_free(const ActiveSweep& sweep, const JobKey& key) const;
  bool share_process(const OpenJob& one, const OpenJob& other);  // both of one sweep
  bool pairs_again(const OpenJob& job);
  bool runs_with(const OpenJob& first, const OpenJob& other);
  void take_partners(ActiveSweep& sweep, const AgentState& agent, SlotState& slot);
  void order_by_process(std::deque<JobId>& group);
  void name_pairs(const std::deque<JobId>& group);
  void adopt_retries(ActiveSweep& sweep, const SweepSlot& sweep_slot);
  OpenJob& open_job(ActiveSweep& sweep, const JobKey& key);

  // scheduler_batches.cpp: a slot would idle for longer than a very short job runs, while its result is
  // committed. So it gets several such jobs at once, and they share one round trip and one commit.
  void add_followers(const AgentId& id, const OpenJob& first, message::Assign& assignment);
  void recall_batches();  // so that each slot's next job is chosen anew
  void take_back(const AgentId& id, const std::vector<HeldJob>& unstarted);

  // scheduler_gpus.cpp: work on several GPUs. A slot that takes such a group claims the GPUs for it, busy or
  // not. A claimed slot takes no new work, and claims are met in their order, so small jobs cannot starve a
  // large one.
  void claim_gpus(AgentState& agent, int index);
  static bool is_claimed(const AgentState& agent, int index);
  // Returns the slot that is to run the group, once its claim is met, having moved the group there.
  static std::optional<int> meet_claim(AgentState& agent, int index);
  // Whether a job that its agent is still running can have its slots again.
  static bool has_room_for(const AgentState& agent, const HeldJob& held);

  // scheduler_sweeps.cpp: a sweep from its start to its end.
  void take_over(ActiveSweep& sweep, const std::vector<JobRecord>& jobs);
  void tend(ActiveSweep& sweep);
  bool is_out_of_time(const ActiveSweep& sweep) const {
    return sweep.controls.until && wall_ >= *sweep.controls.until;
  }
  void skip_abandoned(ActiveSweep& sweep);
  void wind_up(ActiveSweep& sweep, Status status, const std::string& reason);  // ends a sweep early
  std::string why_waiting(const ActiveSweep& sweep) const;
  // Writes the sweep's job total and reason for waiting if they changed, and ends the sweep if it is done.
  void review(ActiveSweep& sweep, const std::string& waiting);
  void forget_sweep(SweepId id);

  Seconds lease_;
  Seconds now_ = 0;
  double wall_ = 0;
  std::map<SweepId, ActiveSweep> sweeps_;
  std::map<AgentId, AgentState> agents_;
  std::map<JobId, OpenJob> jobs_;
  std::set<std::pair<AgentId, JobId>> given_jobs_;  // each open job, with each agent in its `given_to`
  size_t slot_count_ = 0;                           // of all agents
  uint64_t turns_ = 0;
  Actions actions_;
};

}  // namespace nightbench
