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
  std::string listen;                        // the HOST:PORT to bind
  std::optional<std::string> advertise;      // the HOST:PORT that agents should dial, if it differs
  Seconds lease = kDefaultLease;             // how long an agent may be silent before it loses its jobs
  int64_t cache_limit = kDefaultCacheLimit;  // bytes, for uploaded checkpoints
  FinishHooks hooks;
};

// Serves until `stop` is raised. Takes the database over from a `nightbench run`, whose sweep continues.
void serve_fleet(const DatabasePath& database, const FleetOptions& options, const Wakeup& stop,
                 const Notice& notice);

struct FleetAgentOptions {
  std::optional<std::string> token;  // an invitation; not needed once the agent has joined
  Path state_folder;
  ModelStore models;
  std::optional<std::string> name;
  std::set<std::string> tags;
  int slots = 1;                  // jobs at once on each device
  bool allow_commands = false;    // run sweeps' own commands, builds and Python
  std::set<std::string> secrets;  // environment variables that sweeps may ask for
  Tools tools;
  std::optional<double> price;        // see AgentProfile
  std::optional<Seconds> idle_for;    // exit after this long with no job
  std::optional<Seconds> time_limit;  // exit within this time
  bool under_slurm = false;
};

void serve_as_agent(const FleetAgentOptions& options, const Notice& notice);

}  // namespace nightbench
