#pragma once

#include <map>
#include <optional>
#include <string>

#include "core/result.h"

namespace nightbench {

// An agent's results in a row that were not ok, sweep by sweep. A broken machine ends jobs faster than sound
// ones finish them, and would otherwise swallow the sweep.
class FailureStreaks {
 public:
  static constexpr int kLongEnough = 5;

  void note(const JobIdentity& job, const Result& result, Seconds now);
  // It is still told of, until the agent's next success.
  void note_end(const SweepId& sweep);
  // The sweep may be at fault, so the agent gets another try now and then.
  bool bars(const SweepId& sweep, Seconds now) const;
  // Nothing unless the agent is set aside.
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
