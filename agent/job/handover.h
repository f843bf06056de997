#pragma once

#include <memory>
#include <optional>
#include <string>

#include "agent/adapters/engine_site.h"
#include "agent/job/job_folder.h"
#include "agent/job/workplace.h"
#include "machine/device_lock.h"

namespace nightbench {

// What a job holds, and may leave to the next job of its group. The members are released from the last to the
// first, so a process ends before its folders go.
struct Handover {
  std::optional<DeviceLock> lock{};
  std::string process_key{};  // see Job::process_key. What follows is of use only to a job with the same one
  std::unique_ptr<JobFolder> scratch{};
  std::optional<Workplace> workplace{};
  std::unique_ptr<KeptProcess> process{};
};

}  // namespace nightbench
