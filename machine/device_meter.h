#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/folders.h"
#include "machine/apple_chip.h"
#include "machine/host.h"
#include "machine/nvml.h"
#include "machine/rapl.h"

namespace nightbench {

// Reads the energy and memory of all of a job's devices together, from outside the program that uses them.
class DeviceMeter {
 public:
  // `gpus` are UUIDs of NVIDIA GPUs. With none, the device is the CPU or the Apple chip.
  DeviceMeter(Device device, std::vector<std::string> gpus, const std::string& nvml = kNvmlLibrary)
      : gpus_(std::move(gpus)), nvml_(gpus_.empty() ? "none" : nvml), rapl_(system_root()), apple_(device) {}

  // Each gives nothing unless every device has a reading. Only differences of energy mean anything.
  std::optional<double> joules();
  std::optional<double> used_gpu_memory() const;
  std::optional<double> share_at_power_limit() const;  // of the GPUs

  // The shortest time to measure energy over, since the counters move in steps. It may grow as they are read.
  Seconds energy_window() const { return gpus_.empty() ? apple_.window() : 4; }

 private:
  std::optional<double> sum_of(std::optional<double> (Nvml::*read)(const std::string&) const) const;

  std::vector<std::string> gpus_;
  Nvml nvml_;
  RaplMeter rapl_;
  AppleEnergyMeter apple_;
};

}  // namespace nightbench
