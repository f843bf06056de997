#include "machine/keep_awake.h"

#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>

namespace nightbench {

void KeepAwake::update(bool has_work, Seconds now) {
  constexpr Seconds kLinger = 60;
  if (has_work) until_ = now + kLinger;
  if (now > until_) let_sleep();
  if (!has_work || child_ != 0 || program_.empty()) return;
  // Against idle sleep and, on mains power, system sleep; and no longer than this process lives.
  std::string options = "-isw";
  std::string watched = std::to_string(::getpid());
  const std::array<char*, 4> arguments = {program_.data(), options.data(), watched.data(), nullptr};
  const std::array<char*, 1> environment{};
  if (::posix_spawn(&child_, program_.c_str(), nullptr, nullptr, arguments.data(), environment.data()) != 0)
    child_ = 0;
}

void KeepAwake::let_sleep() {
  if (child_ == 0) return;
  ::kill(child_, SIGKILL);
  while (::waitpid(child_, nullptr, 0) < 0 && errno == EINTR) {
  }
  child_ = 0;
}

}  // namespace nightbench
