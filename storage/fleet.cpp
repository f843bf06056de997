#include "storage/fleet.h"

#include "base/clock.h"
#include "base/json.h"

namespace nightbench {

void save_agent(Sqlite& database, const AgentId& agent, const AgentProfile& profile) {
  database.run("INSERT OR REPLACE INTO agents VALUES (?, ?, 1, ?, '{}')", agent, to_json_text(profile),
               iso_now());
}

void save_condition(Sqlite& database, const AgentId& agent, const AgentCondition& condition) {
  database.run("UPDATE agents SET condition = ? WHERE agent_id = ?", to_json_text(condition), agent);
}

void disconnect_agent(Sqlite& database, const AgentId& agent) {
  database.run("UPDATE agents SET connected = 0, changed_at = ? WHERE agent_id = ?", iso_now(), agent);
  // The agent of a `run` is no member of the fleet once it has gone.
  database.run("DELETE FROM agents WHERE agent_id = ? AND json_extract(profile, '$.only_sweep') IS NOT NULL",
               agent);
}

void disconnect_all_agents(Sqlite& database) {
  for (const StoredAgent& agent : load_agents(database)) {
    if (agent.connected) disconnect_agent(database, agent.id);
  }
}

std::vector<StoredAgent> load_agents(Sqlite& database) {
  std::vector<StoredAgent> agents;
  Query query = database.query(
      "SELECT agent_id, profile, connected, changed_at, coalesce(jobs, 0), condition FROM agents LEFT JOIN "
      "(SELECT agent_id, count(DISTINCT iif(slot < 0, job_id, slot)) AS jobs FROM jobs WHERE state = "
      "'leased' AND sweep_id IN "
      "(SELECT sweep_id FROM sweeps WHERE finished_at IS NULL) GROUP BY agent_id) USING (agent_id) "
      "ORDER BY json_extract(profile, '$.name'), agent_id");
  while (query.next()) {
    agents.push_back({{query.text(0)},
                      from_json_text<AgentProfile>(query.text(1)),
                      query.integer(2) != 0,
                      query.text(3),
                      static_cast<size_t>(query.integer(4)),
                      from_json_text<AgentCondition>(query.text(5))});
  }
  return agents;
}

std::vector<AgentProfile> connected_agents(Sqlite& database) {
  std::vector<AgentProfile> profiles;
  for (const StoredAgent& agent : load_agents(database)) {
    if (agent.connected && agent.profile.only_sweep.empty()) profiles.push_back(agent.profile);
  }
  return profiles;
}

}  // namespace nightbench
