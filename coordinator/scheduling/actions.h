#pragma once

#include <string>
#include <variant>
#include <vector>

#include "core/result.h"
#include "protocol/messages.h"

namespace nightbench {

namespace write {

// Each struct is one change to the database, which apply_write() in coordinator/persistence.h makes.
struct Agent {  // an agent has connected
  AgentId id;
  AgentProfile profile;
};
struct Standing {  // an agent's condition has changed, as from ready to draining
  AgentId id;
  std::string name;
  AgentCondition condition;
};
struct AgentGone {  // an agent has left or been lost
  AgentId id;
  std::string name;
};
struct Joined {  // a slot has joined a sweep, and changed which jobs the sweep has
  SweepId sweep;
  SweepSlot sweep_slot;
};
struct Outcome {  // a job has ended
  Result result;
  std::string log;
};
struct Outlook {  // a sweep's number of jobs, or its reason for waiting, has changed
  SweepId sweep;
  size_t total = 0;
  std::string waiting;  // why some jobs cannot start; empty if all can

  bool operator==(const Outlook&) const = default;
};
struct Finished {  // a sweep has ended
  SweepId sweep;
  size_t dropped = 0;  // jobs that were never created, because the sweep ended early
};

}  // namespace write

using Write = std::variant<write::Agent, write::Standing, write::AgentGone, write::Joined, JobRecord,
                           write::Outcome, Scoring, write::Outlook, write::Finished>;

struct Outgoing {
  AgentId agent;
  Message message;
};

// What the scheduler asks its caller to do. The writes must be committed, together and in order, before any
// message is sent, so that an acknowledged result is never lost. If the commit fails, the scheduler is ahead
// of the database, and must be rebuilt from it.
struct Actions {
  std::vector<Write> writes;
  std::vector<Outgoing> messages;
};

}  // namespace nightbench
