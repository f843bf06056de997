#pragma once

#include "base/text.h"
#include "core/hardware.h"

namespace nightbench {

// Returns this machine's profile, named by its host name, with `slots_a_device` slots per device, CPU first.
AgentProfile probe_machine(int slots_a_device);

// Says so if the machine has a GPU that `device: auto` passes over.
void warn_of_unused_gpu(const AgentProfile& profile, const Notice& notice);

}  // namespace nightbench
