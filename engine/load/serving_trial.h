#pragma once

#include <functional>

#include "core/events.h"
#include "engine/serving/load_order.h"

namespace nightbench {

// Puts one point's load on a server that is ready: a handshake, the warm-up, and then one measured run or the
// search for the highest rate. It reports through `emit`, and writes a line for each run to standard error.
// Throws if the server cannot be measured.
void run_serving_trial(const EngineInput& input, const LoadOrder& order,
                       const std::function<void(const Event&)>& emit);

}  // namespace nightbench
