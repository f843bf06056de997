#pragma once

#include <functional>

#include "protocol/connection.h"

namespace nightbench {

// Sends the coordinator what it lacks of the model's checkpoint, in constant memory. Resumes after a lost
// connection or an earlier attempt. Throws if the coordinator refuses, or is unreachable for minutes.
void upload_checkpoint(const Target& coordinator, const PinnedModel& model,
                       const std::function<void(int64_t done, int64_t total)>& progress);

}  // namespace nightbench
