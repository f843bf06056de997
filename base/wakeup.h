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
  // Look at whatever the flag stands for after this call, not before, or a raise can be missed.
  void clear();
  bool raised() const { return raised_; }
  // Whether it was raised within the time.
  bool wait(Seconds timeout) const;
  // Readable while raised.
  int fd() const { return read_.get(); }

 private:
  Descriptor read_;
  Descriptor write_;
  std::atomic<bool> raised_ = false;
};

// From this call on, SIGINT, SIGTERM and SIGHUP raise the returned flag. A second SIGINT ends the process,
// and losing the reader of its log does not.
Wakeup& stop_on_signals();
// Call it after the last call of stop_on_signals. The first SIGTERM then raises this flag in place of that
// one.
Wakeup& drain_on_sigterm();

}  // namespace nightbench
