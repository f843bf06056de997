#pragma once

// Runs this process as the fleet's coordinator, or as an agent.

#include <optional>
#include <set>
#include <string>

#include "agent/adapters/tools.h"
#include "agent/job/model_store.h"
#include "protocol/messages.h"
#include "storage/database.h"
#include "workflows/finish_hooks.h"

namespace nightbench {

struct FleetOptions {
  std::string listen;
  std::optional<std::string> advertise;
  Seconds lease = kDefaultLease;
  int64_t cache_limit = kDefaultCacheLimit;
  FinishHooks hooks;
};

// Serves until `stop` is raised. If a `run` is writing the database, takes over from it; the run continues.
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
  std::set<std::string> secrets;
  Tools tools;
  std::optional<Seconds> idle_for;  // exit after this long with no job
  std::optional<Seconds> time_limit;
  bool under_slurm = false;
};

void serve_as_agent(const FleetAgentOptions& options, const Notice& notice);

}  // namespace nightbench
