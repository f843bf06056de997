#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "core/hardware.h"
#include "sweeps/plan.h"

namespace nightbench {

struct Forecast {
  bool for_fleet = false;  // else for this machine, since no agent is connected
  std::map<std::string, size_t> jobs_by_class;
  size_t unclaimed_jobs = 0;
  std::string obstacle;  // of the unclaimed
};

// The jobs that the plan would make now.
Forecast forecast_jobs(std::vector<AgentProfile> agents, const std::shared_ptr<const Plan>& plan);

}  // namespace nightbench
