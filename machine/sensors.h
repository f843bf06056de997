#pragma once

// What the machine says about itself, before and after a job. Nothing is read in between.

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/folders.h"
#include "core/result.h"
#include "machine/nvml.h"

namespace nightbench {

// Counters start anywhere, so only differences count. A value that cannot be read is empty or constant.
struct SensorReading {
  Seconds awake = 0;                // a clock that stops while the machine is suspended
  Seconds asleep = 0;               // time spent suspended
  int cpus = 0;                     // logical CPUs that this process may run on
  std::optional<Seconds> cpu_busy;  // summed over those CPUs, including hypervisor steal time
  double swapped_bytes = 0;         // in and out
  double throttle_events = 0;
  bool throttled = false;  // at this moment
  bool on_battery = false;
  std::string gpu_throttling;  // what holds the GPU's clock down, if anything
  unsigned gpu_processes = 0;  // on the GPU that has most
};

class Sensors {
 public:
  virtual ~Sensors() = default;
  // From any thread. `gpus` are the UUIDs of the NVIDIA GPUs that the job runs on.
  virtual SensorReading read(const std::vector<std::string>& gpus) const = 0;
};

// On Linux, `root` holds /proc and /sys.
std::shared_ptr<const Sensors> system_sensors(const Path& root = system_root(),
                                              const std::string& nvml = kNvmlLibrary);

// Returns a flag and its evidence for each disturbance between two readings. `own_cpu` is the job's own CPU
// time. Without it, as when the user shares the device on purpose, load from other processes is not flagged.
std::map<Flag, std::string> judge_disturbance(const SensorReading& before, const SensorReading& after,
                                              std::optional<Seconds> own_cpu, Device device);

}  // namespace nightbench
