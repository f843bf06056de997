#pragma once

#ifdef __APPLE__

#include <libproc.h>
#include <poll.h>
#include <sys/sysctl.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <string>
#include <string_view>
#include <vector>

namespace nightbench {

// Kills each process of this user that started with this NAME=VALUE in its environment, and tells whether
// there was one. macOS hides the environment of its own protected programs, such as /bin/sh.
inline bool kill_apple_processes_with(const std::string& entry) {
  const std::string whole_entry = '\0' + entry + '\0';
  std::vector<pid_t> processes(32768);
  ::proc_listpids(PROC_UID_ONLY, ::geteuid(), processes.data(),
                  static_cast<int>(processes.size() * sizeof(pid_t)));
  std::vector<char> texts(static_cast<size_t>(::sysconf(_SC_ARG_MAX)));
  std::vector<pid_t> killed;
  for (const pid_t process : processes) {
    if (process <= 0 || process == ::getpid()) continue;
    std::array<int, 3> name = {CTL_KERN, KERN_PROCARGS2, process};
    size_t size = texts.size();
    if (::sysctl(name.data(), name.size(), texts.data(), &size, nullptr, 0) == 0 &&
        std::string_view(texts.data(), size).find(whole_entry) != std::string_view::npos &&
        ::kill(process, SIGKILL) == 0)
      killed.push_back(process);
  }
  // One that is exiting shows no environment, but still holds its memory. The limit is for one that nobody
  // reaps.
  constexpr int kMostWaits = 1000;
  int waits = 0;
  for (const pid_t process : killed) {
    while (::kill(process, 0) == 0 && ++waits <= kMostWaits) ::poll(nullptr, 0, 10);
  }
  return !killed.empty();
}

}  // namespace nightbench

#endif
