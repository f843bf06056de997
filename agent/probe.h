#pragma once

#include <string>
#include <vector>

#include "core/files.h"
#include "core/hardware.h"

namespace nightbench {

// The CPU as a device. `root` lets tests supply /proc, /sys and /etc.
Hardware probe_cpu(const Path& root = "/");

// The same for every agent and user on this host, whatever it is called.
MachineId probe_machine_id(const Path& root = "/");

HostMarks probe_host_marks(const Path& root);

// This machine under its host name, with `slots_a_device` slots for each of its devices, the CPU first.
AgentProfile probe_machine(int slots_a_device);

}  // namespace nightbench
