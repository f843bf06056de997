#pragma once

#include <functional>
#include <span>

#include "base/clock.h"
#include "engine/apple/mlx_weights.h"

namespace nightbench::apple {

// Calls `queue_step` once for each of `times`, and waits for no step before it queues the next. A time is
// that from this call until the step's array was computed.
//
// Queueing can block until most of the step has run, so another thread waits for the arrays and reads the
// clock. MLX's arrays are not thread-safe: each must have been through async_eval(), and be of no other use.
void time_steps(std::span<Seconds> times, const std::function<mx::array()>& queue_step);

}  // namespace nightbench::apple
