#include "views/agent_tables.h"

#include "base/json.h"
#include "coordinator/scheduling/active_sweep.h"
#include "storage/access_keys.h"
#include "storage/fleet.h"
#include "storage/jobs.h"
#include "storage/sweeps.h"

namespace nightbench {

std::vector<AgentView> view_agents(const DatabasePath& path, Sqlite& database) {
  const bool served = path.coordinator_is_up();
  std::set<std::string> revoked;
  for (const AccessKey& key : load_keys(database)) {
    if (key.revoked_at) revoked.insert(key_id(key.public_key));
  }
  std::vector<AgentView> views;
  for (const StoredAgent& agent : load_agents(database)) {
    const bool here = served && agent.connected;
    std::string state = agent.condition.state != AgentCondition::State::ready ? name_of(agent.condition.state)
                        : agent.running > 0                                   ? "busy"
                                                                              : "idle";
    if (!here) state = revoked.contains(agent.id.text) ? "revoked" : "away";
    views.push_back({agent.id, agent.profile, state, here ? agent.condition.remark : "", agent.changed_at});
  }
  return views;
}

Table agents_table(const std::vector<AgentView>& agents, TableFormat format) {
  Table table{{"name", "state", "slots", "hardware_classes", "tags", "allows_commands", "remark"}, {}};
  if (!is_for_people(format))
    table.columns.insert(table.columns.end(), {"agent_id", "machine_id", "version"});
  const auto list = [&](const std::set<std::string>& items) {
    return is_for_people(format) ? Cell(join({items.begin(), items.end()}, ", "))
                                 : Cell::nested(to_json_text(items));
  };
  for (const AgentView& agent : agents) {
    const AgentProfile& profile = agent.profile;
    std::set<std::string> classes;
    for (const Slot& slot : profile.slots) classes.insert(hardware_class(slot.hardware).text);
    table.rows.push_back({profile.name, agent.state, profile.slots.size(), list(classes), list(profile.tags),
                          profile.allows_commands, Cell::text(agent.remark), agent.id.text,
                          profile.machine_id.text, profile.version});
    table.rows.back().resize(table.columns.size());
  }
  return table;
}

std::map<AgentId, std::vector<RunningJob>> JobFinder::running_jobs(Sqlite& database) {
  constexpr size_t kMostJobsPlanned = 100'000;
  const std::scoped_lock lock(mutex_);
  std::map<SweepId, std::shared_ptr<const Plan>> in_use;
  std::map<AgentId, std::vector<RunningJob>> jobs;
  for (const SweepProgress& sweep : progress_of(database, std::nullopt)) {
    if (sweep.finished_at) continue;
    if (!plans_.contains(sweep.id) && sweep.running > 0 && sweep.total <= kMostJobsPlanned)
      plans_[sweep.id] = plan_of(load_submission(database, sweep.id).value());
    in_use.insert(plans_.extract(sweep.id));
    const Plan* plan = in_use.contains(sweep.id) ? in_use.at(sweep.id).get() : nullptr;
    for (const JobRecord& job : leased_jobs(database, sweep.id)) {
      RunningJob& running = jobs[job.agent].emplace_back(RunningJob{job.identity, job.slot, {}});
      running.identity.sweep_name = sweep.name;
      running.identity.hardware_class = {job.queue};
      if (const auto point = plan != nullptr ? plan->find(job.identity.point_id) : std::nullopt) {
        running.setting = plan->params(*point);
        std::erase_if(*running.setting,
                      [&](const auto& entry) { return !plan->varying().contains(entry.first); });
      }
    }
  }
  plans_ = std::move(in_use);
  return jobs;
}

}  // namespace nightbench
