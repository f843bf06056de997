#pragma once

#include <span>

#include "base/clock.h"

namespace nightbench {

enum class Warmth { warming, steady, gave_up };

// The rule of `warmup: auto`, given the whole generations so far. It looks only at warm-ups: measured runs
// start after it has decided, so they are not picked for agreeing with each other.
Warmth judge_warmup(std::span<const Seconds> generations);

// Whether measured generations differ so much that, whatever the warm-up, the trial had not settled.
bool are_scattered(std::span<const Seconds> generations);

}  // namespace nightbench
