#pragma once

// An agent inside a Slurm job. See docs/slurm.md.

#include <optional>
#include <string>

#include "core/clock.h"
#include "core/ids.h"

namespace nightbench {

struct Allocation {
  std::string node;
  // From the cluster's and the node's names, since nodes that boot from one image share the system's own id,
  // or get a new one each time.
  MachineId machine_id;
  std::optional<Seconds> time_left;  // Slurm tells it from 23.02 on
};

// Confines this process to the allocation's CPUs and GPUs, where the cluster has not done so itself. Call it
// before any thread is started. Throws an input error outside a Slurm job.
Allocation enter_allocation();

}  // namespace nightbench
