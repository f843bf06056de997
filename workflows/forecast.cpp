#include "workflows/forecast.h"

#include "agent/profile.h"
#include "coordinator/scheduling/job_queue.h"

namespace nightbench {

Forecast forecast_jobs(std::vector<AgentProfile> agents, const std::shared_ptr<const Plan>& plan) {
  Forecast forecast{!agents.empty()};
  if (agents.empty()) agents.emplace_back(probe_machine(1)).allows_commands = true;
  if (!forecast.for_fleet) agents.back().secrets = plan->definition().secrets;
  JobQueue queue(plan, 0, 0, 0);
  for (const AgentProfile& agent : agents) {
    std::set<std::string> devices;
    for (size_t slot = 0; slot < agent.slots.size(); ++slot) {
      if (const auto sweep_slot = plan->definition().run_on.sweep_slot(agent, slot);
          sweep_slot && plan->definition().is_trusted_by(agent)) {
        queue.join(*sweep_slot, 0);
        if (devices.insert(sweep_slot->slot.device_name()).second)
          forecast.devices_by_class[sweep_slot->hardware_class.text].push_back(*sweep_slot);
      }
    }
  }
  for (const auto& [name, jobs] : queue.left_by_queue())
    (JobQueue::is_stand_in(name) ? forecast.unclaimed_jobs : forecast.jobs_by_class[name]) += jobs;
  forecast.obstacle = queue.waiting_for(0);
  return forecast;
}

}  // namespace nightbench
