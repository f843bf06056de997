#pragma once

#include <sys/types.h>

#include <optional>
#include <vector>

#include "base/clock.h"

namespace nightbench {

// The processes of a supervised command that is still running, as they are at one moment.
class ProcessTree {
 public:
  // `leader` is the command's first process. On Linux this also finds those that left its process group.
  explicit ProcessTree(pid_t leader);

  Seconds cpu_time() const;
  // The sum of their peak resident memories, in bytes, or nothing if they have gone.
  std::optional<double> peak_memory() const;
  // Starts each peak again from the present size. Only Linux can.
  void reset_peak_memory() const;
  // Whether one of them listens on the TCP port. Nothing if the system does not tell.
  std::optional<bool> listens_on(int port) const;
  // How many of them have NVIDIA's driver open for CUDA.
  unsigned cuda_processes() const;

 private:
  std::vector<pid_t> processes_;
};

// Returns a TCP port of 127.0.0.1 that is free at this moment.
int free_port();

}  // namespace nightbench
