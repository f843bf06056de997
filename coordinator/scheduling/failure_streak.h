#pragma once

#include <map>
#include <optional>
#include <string>

#include "core/result.h"

namespace nightbench {

// Counts one agent's consecutive results that were not ok, per sweep. A broken machine fails jobs faster than
// healthy machines finish them, and would otherwise use up the sweep's jobs.
class FailureStreaks {
 public:
  static constexpr int kLongEnough = 5;  // this many failures in a row hold back the sweep's jobs

  void note(const JobIdentity& job, const Result& result, Seconds now);  // an ok result ends the streak
  // Forgets an ended sweep. reason() still reports that sweep's streak until the agent's next ok result.
  void note_end(const SweepId& sweep);
  // Whether to hold the sweep's jobs back from the agent. The fault may be the sweep's and not the machine's,
  // so the hold expires after a minute, which doubles with each further failure up to 64 minutes.
  bool bars(const SweepId& sweep, Seconds now) const;
  // Describes a streak of kLongEnough or more, if there is one. The agent is then shown as `set_aside`.
  std::optional<std::string> reason() const;

 private:
  struct Streak {
    int length = 0;
    Seconds next_try = 0;
    std::string reason;
  };

  std::map<SweepId, Streak> streaks_;
  std::optional<std::string> past_reason_;
};

}  // namespace nightbench
