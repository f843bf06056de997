#pragma once

#include "core/hardware.h"

namespace nightbench {

// Returns this machine's profile, named by its host name, with `slots_a_device` slots per device, CPU first.
AgentProfile probe_machine(int slots_a_device);

}  // namespace nightbench
