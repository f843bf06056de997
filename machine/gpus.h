#pragma once

#include <optional>
#include <string>
#include <vector>

#include "machine/apple_chip.h"
#include "machine/nvml.h"

namespace nightbench {

// A slot for each NVIDIA GPU that `visible`, a value of CUDA_VISIBLE_DEVICES, leaves in sight. `host`
// describes the machine around them. One that MIG has partitioned gets none: a job would run on some part of
// it, and be recorded for the whole.
std::vector<Slot> probe_nvidia_gpus(const Nvml& nvml, const Hardware& host,
                                    const std::optional<std::string>& visible);

std::optional<Slot> probe_apple_gpu(Hardware host, const std::string& library = kIoKitLibrary);

}  // namespace nightbench
