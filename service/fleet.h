#pragma once

// Being a coordinator or an agent.

#include <optional>
#include <set>
#include <string>

#include "agent/engines.h"
#include "agent/model_store.h"
#include "protocol/messages.h"
#include "service/finish_hooks.h"
#include "storage/database.h"
#include "sweeps/plan.h"

namespace nightbench {

struct FleetOptions {
  std::string listen;
  std::optional<std::string> advertise;
  Seconds lease = kDefaultLease;
  int64_t cache_limit = kDefaultCacheLimit;
  FinishHooks hooks;
};

// Serves until `stop` is raised. If a `run` is writing the database, it takes over from that, which goes on.
void serve_fleet(const DatabasePath& database, const FleetOptions& options, const Wakeup& stop,
                 const Notice& notice);

struct FleetAgentOptions {
  std::optional<std::string> token;
  Path state_folder;
  ModelStore models;
  std::optional<std::string> name;
  std::set<std::string> tags;
  int slots = 1;
  bool allow_commands = false;
  Tools tools;
  std::optional<Seconds> idle_for;  // after which it exits
  std::optional<Seconds> time_limit;
  bool under_slurm = false;
};

void serve_as_agent(const FleetAgentOptions& options, const Notice& notice);

struct Forecast {
  bool for_fleet = false;  // else for this machine, since no agent is connected
  std::map<std::string, size_t> jobs_by_class;
  size_t unclaimed_jobs = 0;
  std::string obstacle;  // of the unclaimed
};

// The jobs that the plan would make now.
Forecast forecast_jobs(std::vector<AgentProfile> agents, const std::shared_ptr<const Plan>& plan);

}  // namespace nightbench
