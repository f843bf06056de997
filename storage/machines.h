#pragma once

#include "core/hardware.h"
#include "storage/sqlite.h"

namespace nightbench {

// Returns the id of the agent's machine. Hosts cloned from one image claim the same id: the first keeps it,
// and each other host gets a permanent id of its own. A host that was only renamed keeps its id.
MachineId resolve_machine(Sqlite& database, const AgentId& agent, const AgentProfile& profile);

}  // namespace nightbench
