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

// What the scheduler wants done. The writes must be committed, together and in order, before any of the
// messages is sent: that is what makes an acknowledgement a promise. If they cannot be, the scheduler is
// ahead of the database, and has to be made again from it.
struct Actions {
  std::vector<Write> writes;
  std::vector<Outgoing> messages;
};

}  // namespace nightbench
