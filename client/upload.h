#pragma once

#include <functional>

#include "protocol/connection.h"

namespace nightbench {

// Sends the coordinator what it lacks of the model's checkpoint, in constant memory. It goes on after a cut,
// and from where an earlier try ended. Throws if the coordinator refuses, or is away for minutes.
void upload_checkpoint(const Target& coordinator, const PinnedModel& model,
                       const std::function<void(int64_t done, int64_t total)>& progress);

}  // namespace nightbench
