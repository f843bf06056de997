#pragma once

#include <optional>
#include <string>

#include "base/text.h"
#include "base/wakeup.h"

namespace nightbench {

// A job's hold on a device, against every agent and user of this host. The files are in NIGHTBENCH_LOCK_DIR,
// else in /tmp. GPUs work side by side, but take turns with the CPU: a GPU job keeps a core busy and suffers
// when it has none, and an Apple chip has one bandwidth for both.
class DeviceLock {
 public:
  // Waits its turn, and gives nothing if `cancel` is raised first. Holders that are `sharing` admit each
  // other.
  static std::optional<DeviceLock> acquire(const std::string& device, bool sharing, const Wakeup& cancel,
                                           const Notice& notice);

  int fd() const { return device_.get(); }
  // Whether another job has had the device at any moment since this one got it.
  bool was_shared() const;

 private:
  Descriptor turnstile_;  // held by the next in line; its contents are a token of the last to pass
  Descriptor device_;
  Descriptor host_;
  std::string token_;
  bool joined_another_ = false;
};

}  // namespace nightbench
