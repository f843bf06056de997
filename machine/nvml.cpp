#include "machine/nvml.h"

#include <array>

#include "base/text.h"

namespace nightbench {
namespace {

constexpr int kNvmlSuccess = 0;
constexpr int kNvmlInsufficientSize = 7;
constexpr int kNvmlFunctionNotFound = 13;

constexpr unsigned long long kAtPowerLimit = 0x4;

// The other reasons are ordinary: an idle GPU, a clock that the user has set, the top of the boost range, and
// the power limit, at which a busy GPU spends most of its time.
std::string throttling_for(unsigned long long reasons) {
  std::vector<std::string> causes;
  if ((reasons & 0x60) != 0) causes.emplace_back("heat");
  if ((reasons & 0x80) != 0) causes.emplace_back("its power supply");
  if ((reasons & 0xC8) == 0x8) causes.emplace_back("a hardware slowdown");
  return causes.empty() ? "" : "the GPU's clock was held down by " + join(causes, " and ");
}

}  // namespace

template <class... Arguments>
int Nvml::call(const char* name, Arguments... arguments) const {
  const auto function = library_.find<int(Arguments...)>(name);
  return function != nullptr ? function(arguments...) : kNvmlFunctionNotFound;
}

template <class T, class... Arguments>
std::optional<T> Nvml::ask(const char* name, Arguments... arguments) const {
  T answer{};
  return call(name, arguments..., &answer) == kNvmlSuccess ? std::optional(answer) : std::nullopt;
}

template <class... Arguments>
std::optional<std::string> Nvml::text(const char* name, Arguments... arguments) const {
  std::array<char, 97> buffer{};  // its longest is 96 with the NUL
  if (call(name, arguments..., buffer.data(), 96U) != kNvmlSuccess) return std::nullopt;
  return buffer.data();
}

Nvml::Nvml(const std::string& library) : library_(library) {
  if (!library_) {
    obstacle_ = fmt::format("there is no NVIDIA driver: {} cannot be loaded", library);
  } else if (const int error = call("nvmlInit_v2"); error != kNvmlSuccess) {
    const auto explain = library_.find<const char*(int)>("nvmlErrorString");
    obstacle_ =
        "the NVIDIA driver does not answer: " + (explain != nullptr ? explain(error) : std::to_string(error));
  }
}

Nvml::~Nvml() {
  if (obstacle_.empty()) call("nvmlShutdown");
}

void* Nvml::handle(const std::string& uuid) const {
  return ask<void*>("nvmlDeviceGetHandleByUUID", uuid.c_str()).value_or(nullptr);
}

std::vector<std::string> Nvml::uuids() const {
  std::vector<std::string> found;
  const unsigned count = ask<unsigned>("nvmlDeviceGetCount_v2").value_or(0);
  for (unsigned index = 0; index < count; ++index) {
    const auto device = ask<void*>("nvmlDeviceGetHandleByIndex_v2", index);
    if (const auto uuid = device ? text("nvmlDeviceGetUUID", *device) : std::nullopt) found.push_back(*uuid);
  }
  return found;
}

std::optional<Hardware> Nvml::describe(const std::string& uuid, Hardware host) const {
  void* device = handle(uuid);
  const auto name = text("nvmlDeviceGetName", device);
  if (!name) return std::nullopt;
  host.device = Device::cuda;
  host.name = *name;
  // Total, free and used. A GPU that shares the host's memory has none of its own.
  const auto memory = ask<std::array<unsigned long long, 3>>("nvmlDeviceGetMemoryInfo", device);
  if (memory) host.memory = static_cast<int64_t>(memory->front());
  host.driver = text("nvmlSystemGetDriverVersion");
  if (const auto version = ask<int>("nvmlSystemGetCudaDriverVersion_v2"))
    host.runtime = fmt::format("CUDA {}.{}", *version / 1000, *version % 1000 / 10);
  if (const auto milliwatts = ask<unsigned>("nvmlDeviceGetEnforcedPowerLimit", device))
    host.power_limit = *milliwatts / 1000.0;
  return host;
}

bool Nvml::is_partitioned(const std::string& uuid) const {
  unsigned current = 0;
  unsigned pending = 0;
  return call("nvmlDeviceGetMigMode", handle(uuid), &current, &pending) == kNvmlSuccess && current != 0;
}

std::optional<GpuLink> Nvml::link(const std::string& one, const std::string& other) const {
  constexpr int kOverNvlink = 2;
  constexpr int kSupported = 0;
  if (ask<int>("nvmlDeviceGetP2PStatus", handle(one), handle(other), kOverNvlink) == kSupported)
    return GpuLink::nvlink;
  // The levels are 0, 10, ... 50, in the order of GpuLink.
  const auto level = ask<int>("nvmlDeviceGetTopologyCommonAncestor", handle(one), handle(other));
  if (!level || *level < 0 || *level > 50) return std::nullopt;
  return static_cast<GpuLink>(static_cast<int>(GpuLink::board) + *level / 10);
}

GpuCondition Nvml::condition(const std::string& uuid) const {
  constexpr unsigned kCoreClock = 1;
  constexpr unsigned kMemoryClock = 2;
  void* device = handle(uuid);
  // Drivers before 535 know only the second name.
  auto reasons = ask<unsigned long long>("nvmlDeviceGetCurrentClocksEventReasons", device);
  if (!reasons) reasons = ask<unsigned long long>("nvmlDeviceGetCurrentClocksThrottleReasons", device);
  return {ask<unsigned>("nvmlDeviceGetClockInfo", device, kCoreClock),
          ask<unsigned>("nvmlDeviceGetClockInfo", device, kMemoryClock), throttling_for(reasons.value_or(0)),
          reasons ? std::optional((*reasons & kAtPowerLimit) != 0) : std::nullopt};
}

unsigned Nvml::processes(const std::string& uuid) const {
  unsigned count = 0;  // with no room for any, it says how many there are
  const int error =
      call("nvmlDeviceGetComputeRunningProcesses_v3", handle(uuid), &count, static_cast<void*>(nullptr));
  return error == kNvmlInsufficientSize ? count : 0;
}

std::optional<double> Nvml::used_memory(const std::string& uuid) const {
  const auto memory = ask<std::array<unsigned long long, 3>>("nvmlDeviceGetMemoryInfo", handle(uuid));
  return memory ? std::optional(static_cast<double>(memory->back())) : std::nullopt;
}

std::optional<double> Nvml::joules(const std::string& uuid) const {
  const auto millijoules = ask<unsigned long long>("nvmlDeviceGetTotalEnergyConsumption", handle(uuid));
  return millijoules ? std::optional(static_cast<double>(*millijoules) / 1000) : std::nullopt;
}

}  // namespace nightbench
