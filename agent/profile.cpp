#include "agent/profile.h"

#include <algorithm>
#include <cstdlib>
#include <map>

#include "agent/adapters/engine_site.h"
#include "base/build_info.h"
#include "base/digest.h"
#include "base/folders.h"
#include "machine/gpus.h"
#include "machine/host.h"
#include "machine/probe.h"
#include "machine/processes/process.h"

namespace nightbench {
namespace {

// With no arguments an engine only says what it is. Status 127 is the loader's, for a library that is
// missing.
bool can_start(const Path& engine) {
  constexpr double kSeconds = 120;
  return std::filesystem::exists(engine) &&
         run_process({{engine}, "/", "/dev/null", {}, kSeconds}, Wakeup()).report.code != 127;
}

}  // namespace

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
  std::map<Device, bool> has_engine;
  for (Slot& gpu : devices) {
    const Device device = gpu.hardware.device;
    if (!has_engine.contains(device))
      has_engine[device] = can_start(native_program(program_folder(), device));
    gpu.best = has_engine[device];
  }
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
  const std::string cause =
      std::filesystem::exists(native_program(program_folder(), last.hardware.device))
          ? fmt::format("its engine cannot load {}. Install that",
                        is_cuda ? "cuBLAS, which for a wheel is pip's nvidia-cublas-cu12" : "MLX")
          : fmt::format("this nightbench was built without {}. Install that and build again",
                        is_cuda ? "the CUDA toolkit" : "MLX");
  notice(
      fmt::format("warning: device: auto means the CPU here, not the {}, since {}, or state device: {} for "
                  "an engine other "
                  "than native",
                  last.hardware.name, cause, name_of(last.hardware.device)));
}

}  // namespace nightbench
