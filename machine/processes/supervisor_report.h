#pragma once

#include <cstddef>
#include <cstdint>

namespace nightbench {

// The descriptor of the supervisor's socket to the agent, for orders and reports. End of file means stop.
inline constexpr int kSupervisorControl = 3;

inline constexpr size_t kMaxLogBytes = size_t{256} << 10;

// The two structs below are sent as raw bytes. A running agent may start a supervisor from a newer build, so
// their layouts must stay compatible.

// Asks the supervisor to run a job. Two descriptors come with it: the job's standard input, and the device's
// lock, which is held until the whole process tree has exited. NUL-terminated strings follow: the folder, the
// arguments, and the environment.
struct SupervisorOrder {
  double timeout = 0;
  uint64_t arguments = 0;
  uint64_t variables = 0;
  uint64_t bytes = 0;  // the total size of the strings
};

// How a job ended. `log_bytes` bytes of its log follow on the socket.
struct SupervisorReport {
  enum class Ending : int32_t { exited, signalled, timed_out, stopped, not_started, supervisor_killed };

  Ending ending = Ending::not_started;
  int32_t code = 0;  // the exit status, the signal, or errno
  double seconds = 0;
  int64_t peak_memory = 0;
  double cpu_seconds = 0;  // of the whole tree
  uint32_t log_bytes = 0;
  uint16_t stays = 0;          // nonzero if the supervisor will take another order
  uint16_t paused_tenths = 0;  // tenths of a second for which the job was stopped or frozen
};

}  // namespace nightbench
