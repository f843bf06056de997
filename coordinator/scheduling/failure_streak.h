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
  static constexpr int kLongEnough = 5;

  void note(const JobIdentity& job, const Result& result, Seconds now);
  // Forgets an ended sweep. reason() still reports its streak until the agent's next success.
  void note_end(const SweepId& sweep);
  // Whether to hold the sweep's jobs back from the agent. The sweep may be at fault, so this expires.
  bool bars(const SweepId& sweep, Seconds now) const;
  // Returns why the agent is set aside, or nothing if it is not.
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
