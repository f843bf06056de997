#pragma once

#include <string>
#include <variant>
#include <vector>

#include "core/result.h"
#include "protocol/messages.h"

namespace nightbench {

namespace write {

struct Agent {
  AgentId id;
  AgentProfile profile;
};
struct Standing {
  AgentId id;
  std::string name;
  AgentCondition condition;
};
struct AgentGone {
  AgentId id;
  std::string name;
};
struct Joined {
  SweepId sweep;
  SweepSlot sweep_slot;
};
struct Outcome {
  Result result;
  std::string log;
};
struct Outlook {
  SweepId sweep;
  size_t total = 0;
  std::string waiting;

  bool operator==(const Outlook&) const = default;
};
struct Finished {
  SweepId sweep;
  size_t dropped = 0;
};

}  // namespace write

using Write = std::variant<write::Agent, write::Standing, write::AgentGone, write::Joined, JobRecord,
                           write::Outcome, write::Outlook, write::Finished>;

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
