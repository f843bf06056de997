#pragma once

#ifdef __APPLE__

#include <libproc.h>
#include <poll.h>
#include <sys/sysctl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <cstring>
#include <string>
#include <string_view>
#include <vector>

namespace nightbench {

// `start` is what KERN_PROCARGS2 gives: the number of arguments, the program's path, padding, the arguments,
// and the environment. Each text ends with a NUL.
inline bool started_with(std::string_view start, const std::string& entry) {
  int arguments = 0;
  if (start.size() < sizeof arguments) return false;
  std::memcpy(&arguments, start.data(), sizeof arguments);
  size_t at = start.find_first_not_of('\0', start.find('\0', sizeof arguments));
  for (; arguments > 0 && at != std::string_view::npos; --arguments) at = start.find('\0', at + 1);
  return start.find('\0' + entry + '\0', at) != std::string_view::npos;
}

// Those of this user. macOS hides the environment of its own protected programs, such as /bin/sh.
inline std::vector<pid_t> apple_processes_with(const std::string& entry) {
  std::vector<pid_t> processes(32768);
  ::proc_listpids(PROC_UID_ONLY, ::geteuid(), processes.data(),
                  static_cast<int>(processes.size() * sizeof(pid_t)));
  std::vector<char> start(static_cast<size_t>(::sysconf(_SC_ARG_MAX)));
  std::erase_if(processes, [&](pid_t process) {
    std::array<int, 3> name = {CTL_KERN, KERN_PROCARGS2, process};
    size_t size = start.size();
    return process <= 0 || process == ::getpid() ||
           ::sysctl(name.data(), name.size(), start.data(), &size, nullptr, 0) != 0 ||
           !started_with({start.data(), size}, entry);
  });
  return processes;
}

// Kills each that has this NAME=VALUE in its environment, and waits until it has let go of its memory. It
// gives up after 10 seconds, since one that cannot be found may keep starting others.
inline void kill_apple_processes_with(const std::string& entry) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds(10);
  std::vector<pid_t> exiting;
  // One in the middle of an exec shows no environment, so a single pass that finds none proves nothing.
  for (int in_vain = 0; in_vain < 2 && std::chrono::steady_clock::now() < deadline; ::poll(nullptr, 0, 10)) {
    for (const pid_t process : apple_processes_with(entry)) {
      if (::kill(process, SIGKILL) == 0) exiting.push_back(process);
    }
    in_vain = exiting.empty() ? in_vain + 1 : 0;
    std::erase_if(exiting, [](pid_t process) { return ::kill(process, 0) != 0; });
  }
}

}  // namespace nightbench

#endif
