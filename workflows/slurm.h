#pragma once

// Submitting agents to Slurm. See docs/slurm.md.

#include <optional>
#include <string>
#include <vector>

#include <set>
#include "base/clock.h"
#include "base/files.h"

namespace nightbench {

// A Slurm array job that runs one agent per task.
struct AgentArray {
  int agents = 1;
  std::optional<std::string> partition;
  std::optional<std::string> gpus;  // "2", or "a100:2"
  int cpus = 1;
  Seconds time_limit = 0;
  std::vector<std::string> sbatch_options;  // the user's own, which override nightbench's
  std::vector<std::string> agent_options;
  Path log_folder;

  std::set<std::string> secrets{};  // variables that Slurm is to hand on to the agents

  std::vector<std::string> sbatch_command() const;
  // Returns the batch script. The token is inside it, and so is on no command line and in no environment.
  std::string script(const std::string& token) const;

  // check() is a dry run of submit(). Both throw sbatch's message if it refuses.
  void check() const;
  // Submits the array, and returns Slurm's job id.
  std::string submit(const std::string& token) const;
};

}  // namespace nightbench
