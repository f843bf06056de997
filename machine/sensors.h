#pragma once

// What the machine says about itself, before and after a job. Nothing is read in between.

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "base/folders.h"
#include "core/result.h"
#include "machine/nvml.h"

namespace nightbench {

// Counters run from any start, so only differences count. What cannot be read is absent, or does not move.
struct SensorReading {
  Seconds awake = 0;
  Seconds asleep = 0;
  int cpus = 0;                     // logical ones, that this process may run on
  std::optional<Seconds> cpu_busy;  // of those together, with what a hypervisor has taken
  double swapped_bytes = 0;         // in and out
  double throttle_events = 0;
  bool throttled = false;  // at this moment
  bool on_battery = false;
  std::string gpu_throttling;  // what holds the GPU's clock down, if anything
  unsigned gpu_processes = 0;
};

class Sensors {
 public:
  virtual ~Sensors() = default;
  // From any thread. `gpu` is the UUID of the NVIDIA GPU that the job runs on.
  virtual SensorReading read(const std::optional<std::string>& gpu) const = 0;
};

// On Linux, `root` holds /proc and /sys.
std::shared_ptr<const Sensors> system_sensors(const Path& root = system_root(),
                                              const std::string& nvml = kNvmlLibrary);

// Each flag, with what was seen. `own_cpu` is the processor time of the job itself, and `device` what it ran
// on. Without that time, as when the user has chosen to share the device, other load is not looked at.
std::map<Flag, std::string> judge_disturbance(const SensorReading& before, const SensorReading& after,
                                              std::optional<Seconds> own_cpu, Device device);

}  // namespace nightbench
