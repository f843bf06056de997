#pragma once

#include "engine/backend.h"
#include "machine/nvml.h"

namespace nightbench {

// Uses the first GPU that CUDA_VISIBLE_DEVICES allows. Throws an `unsupported` error if there is none.
std::unique_ptr<Backend> make_cuda_backend(const std::string& nvml = kNvmlLibrary);

}  // namespace nightbench
