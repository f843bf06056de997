#pragma once

#include "base/files.h"
#include "core/hardware.h"

namespace nightbench {

// The CPU as a device. `root` lets tests supply /proc, /sys and /etc.
Hardware probe_cpu(const Path& root = "/");

// Returns an id that is the same for every agent and user on this host, whatever the host's name.
MachineId probe_machine_id(const Path& root = "/");

HostMarks probe_host_marks(const Path& root);

}  // namespace nightbench
