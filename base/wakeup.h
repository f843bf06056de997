#pragma once

#include <atomic>

#include "base/clock.h"
#include "base/files.h"

namespace nightbench {

// A flag that poll(2) can wait for. raise() is safe from any thread, and from a signal handler.
class Wakeup {
 public:
  Wakeup();

  void raise();
  // Call clear() first and check for work afterwards. In the other order, a raise() can be missed.
  void clear();
  bool raised() const { return raised_; }
  // Waits up to `timeout`, and returns whether the flag is raised.
  bool wait(Seconds timeout) const;
  // Readable while raised.
  int fd() const { return read_.get(); }

 private:
  Descriptor read_;
  Descriptor write_;
  std::atomic<bool> raised_ = false;
};

// From this call on, SIGINT, SIGTERM and SIGHUP raise the returned flag. A second SIGINT ends the process.
// SIGPIPE is ignored, so that the process outlives the reader of its log.
Wakeup& stop_on_signals();
// Makes the first SIGTERM raise the returned flag, and only a second one the flag of stop_on_signals(). Call
// it after the last call of stop_on_signals(), which would undo this.
Wakeup& drain_on_sigterm();

}  // namespace nightbench
