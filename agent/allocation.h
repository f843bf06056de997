#pragma once

// An agent inside a Slurm job. See docs/slurm.md.

#include <optional>
#include <string>

#include "base/clock.h"
#include "core/hardware.h"

namespace nightbench {

struct Allocation {
  std::string node;
  // Derived from the cluster and node names, since nodes that boot from one image share the system's machine
  // id, or get a new one at each boot.
  MachineId machine_id;
  std::optional<Seconds> time_left;  // provided by Slurm 23.02 and later
  std::optional<double> cpus;
  bool has_gpus = false;

  // Throws an input error outside a Slurm job.
  static Allocation from_environment();
  // Confines this process to the allocated CPUs and GPUs, if the cluster has not, and returns the agent's
  // profile. `neighbours` counts the agents already on the node. Call it before any thread is started.
  AgentProfile enter(size_t neighbours, int slots_a_device) const;
};

}  // namespace nightbench
