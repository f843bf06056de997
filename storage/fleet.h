#pragma once

// The agents that a coordinator has met.

#include <vector>

#include "core/hardware.h"
#include "storage/sqlite.h"

namespace nightbench {

struct StoredAgent {
  AgentId id;
  AgentProfile profile;
  bool connected = false;  // as the coordinator last knew; meaningless once the coordinator has stopped
  std::string changed_at;
  size_t running = 0;  // how many jobs it is running
  AgentCondition condition;
};

void save_agent(Sqlite& database, const AgentId& agent, const AgentProfile& profile);
void save_condition(Sqlite& database, const AgentId& agent, const AgentCondition& condition);
void disconnect_agent(Sqlite& database, const AgentId& agent);
void disconnect_all_agents(Sqlite& database);
std::vector<StoredAgent> load_agents(Sqlite& database);
// Lists the fleet's connected agents, without the private agent of any `nightbench run`.
std::vector<AgentProfile> connected_agents(Sqlite& database);

}  // namespace nightbench
