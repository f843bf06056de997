#include <algorithm>

#include "views/progress_text.h"
#include "web/pages.h"
#include "web/parts.h"

namespace nightbench {
namespace {

Html slot_list(const AgentProfile& profile) {
  std::map<std::string, size_t> slots;
  for (const Slot& slot : profile.slots) {
    const Hardware& hardware = slot.hardware;
    const std::string cores =
        hardware.device == Device::cpu ? counted(static_cast<size_t>(hardware.cores), "core") + ", " : "";
    ++slots[fmt::format("{} ({}{} GiB)", hardware.name, cores, whole_gibibytes(hardware.memory))];
  }
  Html lines;
  for (const auto& [text, count] : slots)
    lines += tag("div", count > 1 ? fmt::format("{} × {}", count, text) : text);
  return lines;
}

Html job_list(const std::vector<RunningJob>& jobs) {
  constexpr size_t kMostJobsShown = 8;
  Html lines;
  for (const RunningJob& job : std::span(jobs).first(std::min(jobs.size(), kMostJobsShown))) {
    const std::string setting =
        job.setting && !job.setting->empty() ? shorten(describe(*job.setting), 120) + ", " : "";
    lines += tag("div", sweep_link(job.identity.sweep_id, job.identity.sweep_name) +
                            fmt::format(": {}trial {}", setting, job.identity.trial));
  }
  return jobs.size() > kMostJobsShown
             ? lines + tag("div", fmt::format("and {} more", jobs.size() - kMostJobsShown))
             : lines;
}

Html agent_table(const Visit& visit, const FleetState& fleet) {
  if (fleet.agents.empty())
    return tag("p",
               "No agent has joined. With a coordinator up, the first command prints a token, and the second "
               "adds a machine.") +
           command_block(
               "nightbench invite\nnightbench agent --join TOKEN  # or as a service: sudo nightbench join "
               "TOKEN");
  const Paging paging = visit.paging(fleet.agents.size(), 100);
  Grid grid{{"agent", "state", "hardware", "current job", "tags", "remark"}};
  for (const AgentView& agent : paging.of(fleet.agents)) {
    const auto jobs = fleet.jobs.find(agent.id);
    // To a result, busy is a flag.
    grid.rows.push_back({agent.profile.name,
                         agent.state == "busy" ? tag("span.badge.active", agent.state) : badge(agent.state),
                         slot_list(agent.profile),
                         agent.is_here() && jobs != fleet.jobs.end() ? job_list(jobs->second) : Html(),
                         join({agent.profile.tags.begin(), agent.profile.tags.end()}, ", "),
                         agent.is_here() ? Html(agent.remark) : "last seen " + time_of(agent.since)});
  }
  return grid.html() + pager(paging);
}

Html queue_table(const std::vector<SweepProgress>& queue) {
  if (queue.empty()) return tag("p", "No sweep is waiting or running.");
  Grid grid{{"sweep", "state", "jobs done", "running", "outlook"}, {3}};
  for (const SweepProgress& sweep : queue)
    grid.rows.push_back({sweep_link(sweep.id, sweep.name), badge(name_of(sweep.state)),
                         progress_bar(sweep) + fmt::format("{}/{}", sweep.done(), sweep.total),
                         std::to_string(sweep.running), status_remark(sweep)});
  return grid.html();
}

}  // namespace

Page fleet_page(const Visit& visit) {
  const FleetState fleet = visit.fleet();
  const Html body =
      tag("h1", "Fleet") +
      facts({{"coordinator", fleet.coordinator_up ? "up" : "not up"},
             {"agents here",
              fleet.agents.empty()
                  ? ""
                  : fmt::format("{} of {}", std::ranges::count_if(fleet.agents, &AgentView::is_here),
                                fleet.agents.size())}}) +
      section("Agents", agent_table(visit, fleet)) + section("Queue", queue_table(fleet.queue)) +
      section("Timeline", timeline(visit.last_night()));
  return {"Fleet", live_part(body), true};
}

}  // namespace nightbench
