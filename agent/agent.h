#pragma once

#include "agent/adapters/tools.h"
#include "agent/job/model_store.h"
#include "agent/state_folder.h"
#include "base/wakeup.h"

namespace nightbench {

// How long an idle agent puts off its exit while the coordinator is unreachable, or while a sweep is paused
// or has its last jobs on other agents.
inline constexpr Seconds kLongestVigil = 600;

// The limits at which an agent exits by itself.
struct Tenure {
  std::optional<Seconds> ends_at{};   // by the steady clock; running jobs are then handed back
  std::optional<Seconds> idle_for{};  // exit after this long with no job
  bool can_be_preempted = false;      // a signal may come to the agent and its jobs at once, as under Slurm
};

struct AgentSettings {
  AgentProfile profile;
  Target coordinator;
  ModelStore models;
  Notice notice;    // reports what an operator should know; called from several threads
  Notice activity;  // reports routine events, such as a finished job
  Tools tools = Tools::from_environment();
  Tenure tenure{};
  Secrets written_secrets{};  // see JobRunner
};

// Runs the I/O loop around AgentLogic: connects, runs jobs and delivers their results, and survives an
// unreachable coordinator or a full disk. Returns when `stop` is raised or the Tenure ends, both of which
// stop running jobs, or when `drain` is raised and they finish. Throws if the coordinator refuses the agent.
void run_agent(const AgentSettings& settings, const StateFolder& state, const Wakeup& stop,
               const Wakeup& drain);

}  // namespace nightbench
