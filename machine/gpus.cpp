#include "machine/gpus.h"

#include <algorithm>

namespace nightbench {
namespace {

std::vector<std::string> visible_gpus(const std::vector<std::string>& all, const std::string& visible) {
  std::vector<std::string> chosen;
  for (const std::string& item : split(visible, ',')) {
    const std::string_view wanted = trim(item);
    const auto found = std::ranges::find_if(all, [&](const std::string& uuid) {
      return wanted == std::to_string(&uuid - all.data()) ||
             (wanted.starts_with("GPU-") && uuid.starts_with(wanted));
    });
    // The list ends at its first entry that names nothing new.
    if (found == all.end() || std::ranges::count(chosen, *found) > 0) break;
    chosen.push_back(*found);
  }
  return chosen;
}

}  // namespace

std::vector<Slot> probe_nvidia_gpus(const Nvml& nvml, const Hardware& host,
                                    const std::optional<std::string>& visible) {
  std::vector<Slot> slots;
  for (const std::string& uuid : visible ? visible_gpus(nvml.uuids(), *visible) : nvml.uuids()) {
    if (const auto hardware = nvml.describe(uuid, host); hardware && !nvml.is_partitioned(uuid))
      slots.push_back({*hardware, false, uuid});
  }
  for (Slot& slot : slots) {
    for (const Slot& other : slots) {
      if (const auto link =
              &other == &slot ? std::nullopt : nvml.link(slot.device_name(), other.device_name()))
        slot.links[other.device_name()] = *link;
    }
  }
  return slots;
}

std::optional<Slot> probe_apple_gpu(Hardware host, const std::string& library) {
  const auto cores = apple_gpu_cores(library);
  if (!cores) return std::nullopt;
  host.device = Device::metal;
  // One chip is sold with several sizes of GPU, which must not be pooled.
  host.name = fmt::format("{} ({}-core GPU)", host.cpu, *cores);
  return Slot{host, false};
}

}  // namespace nightbench
