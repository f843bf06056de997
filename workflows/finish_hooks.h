#pragma once

#include <future>
#include <optional>
#include <string>

#include "base/wakeup.h"
#include "core/progress.h"

namespace nightbench {

// The command and webhook that are fired when a sweep ends. They are set on the database's machine, never in
// a sweep file: a submitter must not run commands there, and a webhook's address is a secret.
struct FinishHooks {
  std::optional<std::string> command;  // a line for the shell
  std::optional<std::string> webhook;

  // Throws an input error unless the webhook is an HTTP(S) URL. The message omits the URL, which is secret.
  void check() const;
  // Runs the command and posts to the webhook. Failures are reported to `notice`, not thrown.
  void fire(const SweepProgress& sweep, const Path& database, const Notice& notice,
            const Wakeup& cancel) const;
  // The same for a sweep that could not start, so that a night is not lost in silence.
  void fire_refusal(const std::string& error, const Path& database, const Notice& notice) const;
};

// Fires hooks on a thread of its own, one sweep at a time.
class Announcer : Immovable {
 public:
  Announcer(FinishHooks hooks, Path database, Notice notice)
      : hooks_(std::move(hooks)), database_(std::move(database)), notice_(std::move(notice)) {}
  ~Announcer() { cancel_.raise(); }

  // Starts the sweep's hooks without blocking. Call it again until it returns true: the hooks have finished.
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
