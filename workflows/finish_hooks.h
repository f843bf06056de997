#pragma once

#include <future>
#include <optional>
#include <string>

#include "base/wakeup.h"
#include "core/progress.h"

namespace nightbench {

// What is told when a sweep ends. They are given where the database is, and never in a sweep file: a
// submitter must not run commands there, and a webhook's address is a secret.
struct FinishHooks {
  std::optional<std::string> command;  // a line for the shell
  std::optional<std::string> webhook;

  // Throws an input error that does not repeat the address.
  void check() const;
  // What goes wrong goes to `notice`.
  void fire(const SweepProgress& sweep, const Path& database, const Notice& notice,
            const Wakeup& cancel) const;
};

// Fires hooks on a thread of its own, one sweep at a time.
class Announcer {
 public:
  Announcer(FinishHooks hooks, Path database, Notice notice)
      : hooks_(std::move(hooks)), database_(std::move(database)), notice_(std::move(notice)) {}
  Announcer(const Announcer&) = delete;
  Announcer& operator=(const Announcer&) = delete;
  ~Announcer() { cancel_.raise(); }

  // Call it until it returns true.
  bool announce(const SweepProgress& sweep);

 private:
  FinishHooks hooks_;
  Path database_;
  Notice notice_;
  Wakeup cancel_;
  std::string current_;
  std::future<void> firing_;
};

}  // namespace nightbench
