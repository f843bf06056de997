#pragma once

#include <span>

#include "base/clock.h"

namespace nightbench {

enum class WarmupState { warming, steady, gave_up };

// Decides whether `warmup: auto` is done, from the durations of the warm-ups so far. Measured runs start only
// after the decision, so they are not selected for agreeing with each other.
WarmupState judge_warmup(std::span<const Seconds> generations);

// Whether measured generations differ so much that, whatever the warm-up, the trial had not settled.
bool are_scattered(std::span<const Seconds> generations);

}  // namespace nightbench
