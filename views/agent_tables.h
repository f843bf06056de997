#pragma once

// What the agents are doing, for `nightbench agents` and the dashboard.

#include <map>
#include <memory>
#include <mutex>

#include "formats/table.h"
#include "storage/database.h"
#include "sweeps/plan.h"

namespace nightbench {

inline constexpr auto kAgentStates =
    spellings("busy", "idle", "draining", "paused", "set_aside", "away", "revoked");

struct AgentView {
  AgentId id;
  AgentProfile profile;
  std::string state;  // one of kAgentStates
  std::string remark;
  std::string since;  // when the agent connected or left

  bool is_here() const { return state != "away" && state != "revoked"; }
};

// Returns the agents, ordered by name.
std::vector<AgentView> view_agents(const DatabasePath& path, Sqlite& database);
Table agents_table(const std::vector<AgentView>& agents, TableFormat format);

struct RunningJob {
  JobIdentity identity;
  int slot = 0;
  std::optional<Params> setting;  // the parameters that vary in its sweep

  static void fields(auto& self, auto&& field) {
    JobIdentity::fields(self.identity, field);
    NIGHTBENCH_EACH_FIELD(slot, setting);
  }
};

// Finds running jobs and their parameters. A job's database row has only its point's id, so this class caches
// the plans of unfinished sweeps. It is thread-safe.
class JobFinder {
 public:
  // `setting` is left empty for the jobs of a sweep whose plan would take seconds to expand.
  std::map<AgentId, std::vector<RunningJob>> running_jobs(Sqlite& database);

 private:
  std::mutex mutex_;
  std::map<SweepId, std::shared_ptr<const Plan>> plans_;
};

}  // namespace nightbench
