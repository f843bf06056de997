#pragma once

#include <optional>
#include <string>
#include <vector>

#include "machine/apple_chip.h"
#include "machine/nvml.h"

namespace nightbench {

// Returns a slot for each NVIDIA GPU that `visible`, a value of CUDA_VISIBLE_DEVICES, allows. `host`
// describes the machine. A GPU partitioned by MIG gets no slot: a job would run on a part of it, but be
// recorded as if on the whole GPU.
std::vector<Slot> probe_nvidia_gpus(const Nvml& nvml, const Hardware& host,
                                    const std::optional<std::string>& visible);

std::optional<Slot> probe_apple_gpu(Hardware host, const std::string& library = kIoKitLibrary);

}  // namespace nightbench
