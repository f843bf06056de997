#pragma once

#include "agent/adapters/tools.h"
#include "agent/job/model_store.h"
#include "agent/state_folder.h"
#include "base/wakeup.h"

namespace nightbench {

// How long an agent that would exit waits for a coordinator that is away, or for a sweep that is paused or
// whose last jobs are elsewhere.
inline constexpr Seconds kLongestVigil = 600;

// When an agent leaves of its own accord.
struct Tenure {
  std::optional<Seconds> ends_at{};  // by the steady clock. It then hands its jobs back
  std::optional<Seconds> idle_for{};
  bool can_be_preempted = false;  // by a signal to all its processes, its jobs' too
};

struct AgentSettings {
  AgentProfile profile;
  Target coordinator;
  ModelStore models;
  Notice notice;    // what someone watching should know. Called from several threads
  Notice activity;  // the ordinary course of things
  Tools tools = Tools::from_environment();
  Tenure tenure{};
  Secrets written_secrets{};  // see JobRunner
};

// The loop around AgentLogic: it connects, runs jobs and delivers their results, and outlasts a coordinator
// that is away and a disk that is full. It returns when `stop` is raised or its tenure is over, which ends
// its jobs, or when `drain` is raised and they have finished. Throws if the coordinator refuses it.
void run_agent(const AgentSettings& settings, const StateFolder& state, const Wakeup& stop,
               const Wakeup& drain);

}  // namespace nightbench
