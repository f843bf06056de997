#include "agent/profile.h"

#include <algorithm>
#include <cstdlib>

#include "agent/adapters/engine_site.h"
#include "base/build_info.h"
#include "base/digest.h"
#include "base/folders.h"
#include "machine/gpus.h"
#include "machine/host.h"
#include "machine/probe.h"

namespace nightbench {

AgentProfile probe_machine(int slots_a_device) {
  AgentProfile profile;
  profile.name = host_name();
  profile.machine_id = probe_machine_id();
  profile.host = probe_host_marks(system_root());
  const Hardware cpu = probe_cpu();
  // Set but empty, it hides every GPU.
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  std::vector<Slot> devices =
      probe_nvidia_gpus(Nvml(), cpu, visible != nullptr ? std::optional<std::string>(visible) : std::nullopt);
  if (const auto apple = probe_apple_gpu(cpu)) devices.push_back(*apple);
  // `device: auto` means a GPU only if there is an engine for it.
  for (Slot& gpu : devices)
    gpu.best = std::filesystem::exists(native_program(program_folder(), gpu.hardware.device));
  devices.insert(devices.begin(), {cpu, std::ranges::none_of(devices, &Slot::best)});
  for (const Slot& device : devices)
    profile.slots.insert(profile.slots.end(), static_cast<size_t>(slots_a_device), device);
  profile.incarnation = random_hex(16);
  profile.version = build_info::version;
  return profile;
}

void warn_of_unused_gpu(const AgentProfile& profile, const Notice& notice) {
  const Slot& last = profile.slots.back();
  if (last.best || last.hardware.device == Device::cpu) return;
  const bool is_cuda = last.hardware.device == Device::cuda;
  notice(fmt::format(
      "warning: device: auto means the CPU here, not the {}, since this nightbench was built without {}. "
      "Install that and build again, or state device: {} for an engine other than native",
      last.hardware.name, is_cuda ? "the CUDA toolkit" : "MLX", name_of(last.hardware.device)));
}

}  // namespace nightbench
