#pragma once

#include "core/hardware.h"

namespace nightbench {

// This machine under its host name, with `slots_a_device` slots for each of its devices, the CPU first.
AgentProfile probe_machine(int slots_a_device);

}  // namespace nightbench
