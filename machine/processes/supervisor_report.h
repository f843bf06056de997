#pragma once

#include <cstddef>
#include <cstdint>

namespace nightbench {

// A socket to the agent. Orders come by it, reports go back, and its end means stop.
inline constexpr int kSupervisorControl = 3;

inline constexpr size_t kMaxLogBytes = size_t{256} << 10;

// Both are sent as raw bytes. An agent may outlive its build, so a supervisor must go on serving their
// layouts.

// Two descriptors come with it: the job's standard input, and the device's lock, which is held until the
// whole tree is gone. Its texts follow, each ended by a NUL: the folder, the arguments, and the environment.
struct SupervisorOrder {
  double timeout = 0;
  uint64_t arguments = 0;
  uint64_t variables = 0;
  uint64_t bytes = 0;  // of the texts
};

// The log follows.
struct SupervisorReport {
  enum class Ending : int32_t { exited, signalled, timed_out, stopped, not_started, supervisor_killed };

  Ending ending = Ending::not_started;
  int32_t code = 0;  // the exit status, the signal, or errno
  double seconds = 0;
  int64_t peak_memory = 0;
  double cpu_seconds = 0;  // of the whole tree
  uint32_t log_bytes = 0;
  uint16_t stays = 0;          // it will take another order
  uint16_t paused_tenths = 0;  // of a second, for which the job was stopped or frozen
};

}  // namespace nightbench
