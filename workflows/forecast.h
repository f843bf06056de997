#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/hardware.h"
#include "sweeps/plan.h"

namespace nightbench {

struct Forecast {
  bool for_fleet = false;  // false if no agent is connected: the forecast is for this machine
  std::map<std::string, size_t> jobs_by_class;
  std::map<std::string, std::vector<SweepSlot>> devices_by_class;  // a slot of each
  size_t unclaimed_jobs = 0;                                       // jobs that no machine can run
  std::string obstacle;  // why no machine can run the unclaimed jobs
};

// Counts the jobs that the plan would make on these agents, or on this machine if there are none.
Forecast forecast_jobs(std::vector<AgentProfile> agents, const std::shared_ptr<const Plan>& plan);

}  // namespace nightbench
