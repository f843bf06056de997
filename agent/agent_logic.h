#pragma once

#include <deque>
#include <map>
#include <optional>
#include <vector>

#include "protocol/messages.h"

namespace nightbench {

// The I/O that AgentLogic asks its caller to perform, in the order of these members.
struct AgentActions {
  bool reconnect = false;
  std::vector<Message> send;
  std::vector<JobId> deliver;  // send each job's report from the spool
  std::vector<JobId> keep;     // move each report from the spool to a file that can be imported
  std::vector<JobId> forget;   // remove each report from the spool
  std::vector<size_t> cancel;  // stop the job in each of these slots
  std::vector<message::Assign> start;
};

// An agent's side of the protocol, as a pure state machine like the scheduler. Any message may be lost or
// arrive twice, so the agent resends until it is answered. Its timers are derived from the lease length.
class AgentLogic {
 public:
  AgentLogic(AgentProfile profile, const std::vector<JobId>& spooled, Seconds now,
             std::optional<Seconds> ends_at = {});

  // Tells the coordinator that this agent runs batches: see message::Assign::followers.
  void take_batches() { takes_batches_ = true; }

  AgentActions on_linked(Seconds now);  // the connection has just come up
  AgentActions on_message(const Message& message, Seconds now);
  // `spooled` is false for a job that left no result, and is handed back. A job that is not `ok` ends its
  // batch.
  AgentActions on_job_ended(size_t slot, bool spooled, Seconds now, bool ok = true);
  AgentActions on_tick(Seconds now);
  // An agent whose condition is not `ready` starts no job, and lets running jobs finish.
  AgentActions on_condition(const AgentCondition& condition, Seconds now);
  AgentActions on_cancel(size_t slot);
  // Forgets a job whose spooled report is unreadable. The job's lease will expire, and it will run again.
  void on_spool_damaged(const JobId& job) { strike_off(job); }

  Seconds heartbeat() const { return lease_ / 10; }  // the time between heartbeats
  bool is_welcome() const { return welcome_; }       // whether the coordinator has answered its hello
  // Whether the coordinator has recently said that no sweep needs this agent.
  bool is_spare(Seconds now) const { return !needed_ && now < heard_at_ + 2 * heartbeat(); }
  bool is_running() const;
  bool has_undelivered() const { return !undelivered_.empty(); }

 private:
  // Its results are withheld until it ends, so that neither side works on them while one of its jobs is
  // timed.
  struct Batch {
    std::deque<message::Assign> followers;
    std::vector<JobId> withheld;
    Seconds closes_at = 0;  // no follower starts later
    bool recalled = false;
  };
  struct SlotState {
    std::optional<HeldJob> running;
    std::optional<Seconds> stop_at;  // the sweep's `until`, enforced even with no coordinator
    bool cancelled = false;
    std::deque<message::Assign> waiting;  // assigned while an aborted job is still exiting
    Batch batch;
  };

  std::vector<HeldJob> held() const;
  void speak(Seconds now, AgentActions& actions);
  AgentActions say_hello(Seconds now);
  void assign(const message::Assign& assignment, Seconds now, AgentActions& actions);
  void begin_batch(const message::Assign& assignment, Seconds now);
  // Makes its followers part of the next heartbeat's `returned`, and its results due unless a job still runs.
  void end_batch(SlotState& slot);
  bool strike_off(const JobId& job);  // returns whether it was undelivered
  void abort(const message::Abort& order, AgentActions& actions);
  void cancel(size_t slot, AgentActions& actions);
  bool would_clash(const HeldJob& one, const HeldJob& other) const;
  void start_next(size_t slot, Seconds now, AgentActions& actions);
  void deliver_due(Seconds now, AgentActions& actions);

  AgentProfile profile_;
  AgentCondition condition_;
  std::vector<SlotState> slots_;
  // In the order that the jobs ended, with when each report was last sent on this link.
  std::vector<std::pair<JobId, std::optional<Seconds>>> undelivered_;
  std::vector<HeldJob> returned_;
  bool takes_batches_ = false;
  bool welcome_ = false;
  Seconds lease_ = kDefaultLease;
  Seconds spoke_at_;
  Seconds heard_at_;
  Seconds started_at_;
  std::optional<Seconds> ends_at_;
  bool needed_ = true;
};

}  // namespace nightbench
