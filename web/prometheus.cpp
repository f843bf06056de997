#include "web/prometheus.h"

#include <algorithm>

namespace nightbench {
namespace {

std::string prometheus_label(std::string_view name, std::string_view value) {
  std::string text;
  for (const char letter : printable(value, Lines::keep)) {
    if (letter == '\\' || letter == '"' || letter == '\n') text += '\\';
    text += letter == '\n' ? 'n' : letter;
  }
  return fmt::format("{}=\"{}\"", name, text);
}

class Exposition {
 public:
  void start(std::string_view name, std::string_view help) {
    name_ = fmt::format("nightbench_{}", name);
    text_ += fmt::format("# HELP {0} {1}\n# TYPE {0} {2}\n", name_, help,
                         name.ends_with("_total") ? "counter" : "gauge");
  }
  void add(auto value, const std::string& labels = "") {
    text_ += fmt::format("{}{} {}\n", name_, labels.empty() ? "" : "{" + labels + "}", value);
  }
  const std::string& text() const { return text_; }

 private:
  std::string name_;
  std::string text_;
};

}  // namespace

std::string prometheus_text(const Visit& visit) {
  const FleetState fleet = visit.fleet();
  Exposition out;
  out.start("coordinator_up", "Whether a coordinator or a run is serving the database.");
  out.add(static_cast<int>(fleet.coordinator_up));
  out.start("agents", "Agents that the coordinator has met.");
  for (const std::string_view state : kAgentStates)
    out.add(std::ranges::count(fleet.agents, state, &AgentView::state), prometheus_label("state", state));
  size_t slots = 0;
  for (const AgentView& agent : fleet.agents) slots += agent.is_here() ? agent.profile.slots.size() : 0;
  out.start("slots", "Slots of the agents that are connected.");
  out.add(slots);

  size_t running = 0;
  size_t queued = 0;
  for (const SweepProgress& sweep : fleet.queue) {
    running += sweep.running;
    queued += sweep.total - std::min(sweep.total, sweep.done() + sweep.running);
  }
  out.start("jobs_running", "Jobs that an agent has.");
  out.add(running);
  out.start("jobs_queued", "Jobs of unfinished sweeps that no agent has yet.");
  out.add(queued);
  out.start("jobs_ended", "Jobs by how they ended. A retry takes its job out again.");
  auto ended = counts_by_status(visit.database);
  for (const std::string& status : all_names<Status>())
    out.add(ended[status], prometheus_label("status", status));
  out.start("results_total", "Results stored, imported and superseded ones too.");
  out.add(count_of_all(visit.database));

  const auto labels = [](const SweepProgress& sweep) {
    return prometheus_label("sweep_id", sweep.id.text) + "," + prometheus_label("name", sweep.name);
  };
  out.start("sweep_jobs", "Jobs of each unfinished sweep.");
  for (const SweepProgress& sweep : fleet.queue) out.add(sweep.total, labels(sweep));
  out.start("sweep_jobs_done", "Those of them that have ended.");
  for (const SweepProgress& sweep : fleet.queue) out.add(sweep.done(), labels(sweep));
  out.start("sweep_remaining_seconds", "The estimate of the time that it still needs.");
  for (const SweepProgress& sweep : fleet.queue) {
    if (sweep.time_left) out.add(*sweep.time_left, labels(sweep));
  }
  return out.text();
}

}  // namespace nightbench
