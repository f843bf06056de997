#pragma once

#include <functional>

#include "engine/backend.h"

namespace nightbench {

// The whole of an engine executable, given its back end. It reads an EngineInput on standard input and writes
// events to the file that NIGHTBENCH_EVENTS names. Its one argument says what to do:
//   measure      run the job
//   check        compare the back end with the reference: samples of check.error and check.tolerance
//   logits       feed the parameter `tokens`, the first prompt_len of them at once: samples of logits
//   fingerprint  the output event of the reference, from the checkpoint's own weights
//   limits       measure the device: samples of limit.bandwidth and limit.compute
//   describe     only start the back end, and report its commit, compiler and libraries
//   conduct      time a model that a Python framework has loaded: see python_trial.h
int engine_main(int argc, char** argv, const std::function<std::unique_ptr<Backend>()>& make);

}  // namespace nightbench
