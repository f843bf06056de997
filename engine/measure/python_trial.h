#pragma once

#include "engine/measure/workload.h"

namespace nightbench {

// Conducts the trial of a model that a Python framework has loaded. engine/python/nightbench_runner.py starts
// this process, and the two exchange lines of JSON: calls on standard output, and their answers on standard
// input.
//
// If the runner goes away, this returns without an event, since the runner or its supervisor reports why.
void conduct_python_trial(const Emit& emit);
// The same for a job that scores quality.
void conduct_python_scoring();

}  // namespace nightbench
