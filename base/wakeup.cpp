#include "base/wakeup.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <csignal>

#include "base/error.h"

namespace nightbench {

Wakeup::Wakeup() {
  std::array<int, 2> ends{};
  if (::pipe(ends.data()) != 0) throw errno_error("make", "a pipe");
  read_ = Descriptor(ends[0]);
  write_ = Descriptor(ends[1]);
  for (const int end : ends) {
    ::fcntl(end, F_SETFD, FD_CLOEXEC);
    ::fcntl(end, F_SETFL, O_NONBLOCK);
  }
}

void Wakeup::raise() {
  const int saved = errno;
  raised_ = true;
  // A full pipe is readable already.
  [[maybe_unused]] const ssize_t written = ::write(write_.get(), "!", 1);
  errno = saved;
}

void Wakeup::clear() {
  raised_ = false;
  std::array<char, 256> buffer{};
  while (::read(read_.get(), buffer.data(), buffer.size()) > 0) {
  }
}

bool Wakeup::wait(Seconds timeout) const {
  pollfd readable{read_.get(), POLLIN, 0};
  ::poll(&readable, 1, static_cast<int>(timeout * 1000));
  return raised_;
}

Wakeup& stop_on_signals() {
  static Wakeup stop;
  for (const int number : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action{};
    ::sigaction(number, nullptr, &action);
    if (number == SIGHUP && action.sa_handler == SIG_IGN) continue;  // started under nohup
    action.sa_handler = [](int) { stop.raise(); };
    action.sa_flags = static_cast<int>(number == SIGINT ? SA_RESTART | SA_RESETHAND : SA_RESTART);
    ::sigaction(number, &action, nullptr);
  }
  // A handler, since children would inherit SIG_IGN.
  struct sigaction nothing{};
  nothing.sa_handler = [](int) {};
  nothing.sa_flags = SA_RESTART;
  ::sigaction(SIGPIPE, &nothing, nullptr);
  return stop;
}

Wakeup& drain_on_sigterm() {
  static Wakeup drain;
  static Wakeup& stop = stop_on_signals();
  struct sigaction action{};
  action.sa_handler = [](int) { (drain.raised() ? stop : drain).raise(); };
  action.sa_flags = SA_RESTART;
  ::sigaction(SIGTERM, &action, nullptr);
  return drain;
}

}  // namespace nightbench
