#include "coordinator/scheduling/failure_streak.h"

#include <algorithm>
#include <cmath>

namespace nightbench {

void FailureStreaks::note(const JobIdentity& job, const Result& result, Seconds now) {
  constexpr Seconds kFirstPause = 60;
  constexpr int kMostDoublings = 6;
  if (result.status == Status::ok) {
    streaks_.erase(job.sweep_id);
    past_reason_.reset();
    return;
  }
  Streak& streak = streaks_[job.sweep_id];
  ++streak.length;
  streak.next_try = now + std::ldexp(kFirstPause, std::clamp(streak.length - kLongEnough, 0, kMostDoublings));
  streak.reason =
      fmt::format("none of its last {} jobs of {} ended ok; {}: {}", streak.length, job.sweep_name,
                  name_of(result.status), shorten(result.error.value_or(""), 300));
}

void FailureStreaks::note_end(const SweepId& sweep) {
  if (const auto ended = streaks_.extract(sweep); ended && ended.mapped().length >= kLongEnough)
    past_reason_ = ended.mapped().reason;
}

bool FailureStreaks::bars(const SweepId& sweep, Seconds now) const {
  const auto streak = streaks_.find(sweep);
  return streak != streaks_.end() && streak->second.length >= kLongEnough && now < streak->second.next_try;
}

std::optional<std::string> FailureStreaks::reason() const {
  for (const auto& entry : streaks_) {
    if (entry.second.length >= kLongEnough) return entry.second.reason;
  }
  return past_reason_;
}

}  // namespace nightbench
