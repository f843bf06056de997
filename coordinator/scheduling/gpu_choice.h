#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "core/hardware.h"

namespace nightbench {

// Chooses `count` of the slots in `among`, each of another GPU, for one job. The best links come first, so
// that the trials of a point get the same kind. Of equally linked sets it takes the one that is least `busy`.
// With `first`, the set has that slot at its front.
std::vector<int> choose_gpus(const AgentProfile& agent, const std::vector<int>& among, size_t count,
                             const std::function<int(int slot)>& busy, std::optional<int> first = {});

// Every slot of the devices that these slots have.
std::vector<int> slots_of_devices(const AgentProfile& agent, const std::vector<int>& slots);

}  // namespace nightbench
