#pragma once

#include <string>
#include <vector>

#include "base/files.h"
#include "core/hardware.h"

namespace nightbench {

// The CPU as a device. `root` lets tests supply /proc, /sys and /etc.
Hardware probe_cpu(const Path& root = "/");

// The same for every agent and user on this host, whatever it is called.
MachineId probe_machine_id(const Path& root = "/");

HostMarks probe_host_marks(const Path& root);

}  // namespace nightbench
