#pragma once

// `engine: llama.cpp`, by way of its llama-bench. See docs/engines.md.

#include "agent/adapters/engine_run.h"

namespace nightbench {

// Throws an `unsupported` error for a parameter that the tool cannot honour.
void check_llama_parameters(const Params& params);

// Prefill in one process, and decode at the prompt's depth in another. A precision that the sweep does not
// state is replaced by the file's.
void run_llama_bench(const EngineSite& site, const EngineInput& input, Seconds timeout, Attempt& attempt);

}  // namespace nightbench
