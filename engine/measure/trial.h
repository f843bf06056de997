#pragma once

#include "engine/measure/workload.h"

namespace nightbench {

// One job: loads the model, warms up, times the generations, reads the sensors, and reports what came out.
void run_trial(Backend& backend, const Workload& workload, const Calibration& calibration, const Emit& emit,
               std::optional<Seconds> energy_window = std::nullopt);

}  // namespace nightbench
