#pragma once

#include "core/hardware.h"
#include "storage/sqlite.h"

namespace nightbench {

// The id of the machine that an agent is on. Hosts that were cloned from one image claim the same id: the
// first keeps it, and each other gets one of its own, for good. A host that has only been renamed keeps its
// id.
MachineId resolve_machine(Sqlite& database, const AgentId& agent, const AgentProfile& profile);

}  // namespace nightbench
