#pragma once

// An agent inside a Slurm job. See docs/slurm.md.

#include <optional>
#include <string>

#include "base/clock.h"
#include "core/hardware.h"

namespace nightbench {

struct Allocation {
  std::string node;
  // From the cluster's and the node's names, since nodes that boot from one image share the system's own id,
  // or get a new one each time.
  MachineId machine_id;
  std::optional<Seconds> time_left;  // Slurm tells it from 23.02 on
  std::optional<double> cpus;
  bool has_gpus = false;

  // Throws an input error outside a Slurm job.
  static Allocation from_environment();
  // Confines this process to its CPUs and GPUs, where the cluster has not done so itself, and returns what it
  // then offers. `neighbours` are the agents before it on the node. Call it before any thread is started.
  AgentProfile enter(size_t neighbours, int slots_a_device) const;
};

}  // namespace nightbench
