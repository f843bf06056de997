#include "client/liveness.h"

#include <algorithm>

#include "storage/fleet.h"

namespace nightbench {
namespace {

bool is_being_served(const DatabasePath& path, Sqlite& database, const SweepProgress& sweep) {
  if (!path.coordinator_is_up()) return false;
  if (!sweep.from_run) return path.fleet_is_served();
  return std::ranges::any_of(load_agents(database),
                             [&](const StoredAgent& agent) { return agent.profile.only_sweep == sweep.id; });
}

}  // namespace

void check_serving(const DatabasePath& path, Sqlite& database, SweepProgress& sweep) {
  if (sweep.state == SweepState::finished) return;
  if (!is_being_served(path, database, sweep)) {
    sweep.interrupt();
  } else if (!path.has_room()) {
    // The coordinator could not write that down.
    sweep.state = SweepState::waiting;
    sweep.waiting = fmt::format("the disk of {} is full", path.file().native());
  }
}

}  // namespace nightbench
