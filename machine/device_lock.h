#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/text.h"
#include "base/wakeup.h"

namespace nightbench {

// Locks devices for one job, against every agent and user of this host. The lock files are in
// NIGHTBENCH_LOCK_DIR, else /tmp. Jobs on different GPUs run together, but not beside a CPU job: a GPU job
// needs a free core, and an Apple chip's CPU and GPU share their memory bandwidth.
class DeviceLock {
 public:
  // Waits for all the devices; returns nothing if `cancel` is raised first. Jobs that all pass `sharing` may
  // hold the device together.
  static std::optional<DeviceLock> acquire(const std::set<std::string>& devices, bool sharing,
                                           const Wakeup& cancel, const Notice& notice);

  int fd() const { return held_.front().device.get(); }
  const std::set<std::string>& devices() const { return names_; }

  // Whether another job has had the device at any moment since this one got it.
  bool was_shared() const;

 private:
  struct Held {
    // Locked by the next job in line. It holds the token of the last job to get the device.
    Descriptor turnstile;
    Descriptor device;
  };

  std::set<std::string> names_;
  std::vector<Held> held_;
  Descriptor host_;
  std::string token_;
  bool joined_another_ = false;
};

}  // namespace nightbench
