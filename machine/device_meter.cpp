#include "machine/device_meter.h"

#include "base/clock.h"

namespace nightbench {

std::optional<double> DeviceMeter::joules() {
  if (!gpus_.empty()) return sum_of(&Nvml::joules);
  return rapl_.obstacle().empty() ? rapl_.joules(steady_now()) : apple_.joules();
}

std::optional<double> DeviceMeter::used_gpu_memory() const {
  return gpus_.empty() ? std::nullopt : sum_of(&Nvml::used_memory);
}

std::optional<double> DeviceMeter::share_at_power_limit() const {
  double capped = 0;
  for (const std::string& gpu : gpus_) {
    const std::optional<bool> is_capped = nvml_.condition(gpu).is_at_power_limit;
    if (!is_capped) return std::nullopt;
    capped += *is_capped ? 1 : 0;
  }
  return gpus_.empty() ? std::nullopt : std::optional(capped / static_cast<double>(gpus_.size()));
}

std::optional<double> DeviceMeter::sum_of(std::optional<double> (Nvml::*read)(const std::string&)
                                              const) const {
  double sum = 0;
  for (const std::string& gpu : gpus_) {
    const std::optional<double> one = (nvml_.*read)(gpu);
    if (!one) return std::nullopt;
    sum += *one;
  }
  return sum;
}

}  // namespace nightbench
