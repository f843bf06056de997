#include "machine/apple_chip.h"
#include "base/text.h"

#include <unistd.h>
#include <algorithm>
#include <array>
#include <cstdint>
#include <map>

namespace nightbench {
namespace {

using Object = const void*;

constexpr Seconds kWatchEvery = 0.1, kLongestStandstill = 0.6;

// The functions of a library, and of those that it brings in, such as CoreFoundation.
class Foundation {
 public:
  explicit Foundation(const SharedLibrary& library) : library_(library) {}

  // Zero if there is no such function.
  template <class Answer = Object, class... Arguments>
  Answer call(const char* name, Arguments... arguments) const {
    const auto function = library_.find<Answer(Arguments...)>(name);
    return function != nullptr ? function(arguments...) : Answer();
  }

  // For what a Create or Copy function gives.
  std::shared_ptr<const void> own(Object object) const {
    const auto release = library_.find<void(Object)>("CFRelease");
    return object != nullptr && release != nullptr ? std::shared_ptr<const void>(object, release) : nullptr;
  }

  std::shared_ptr<const void> string(const char* text) const {
    return own(call("CFStringCreateWithCString", Object{}, text, kUtf8));
  }

  std::string text(Object string) const {
    std::array<char, 128> buffer{};
    const bool read = string != nullptr && call<uint8_t>("CFStringGetCString", string, buffer.data(),
                                                         long{buffer.size()}, kUtf8) != 0;
    return read ? buffer.data() : "";
  }

 private:
  static constexpr uint32_t kUtf8 = 0x08000100;
  const SharedLibrary& library_;
};

}  // namespace

std::optional<int> apple_gpu_cores(const std::string& library) {
  constexpr long kInt32Number = 3;
  const SharedLibrary iokit(library);
  const Foundation system(iokit);
  // The search takes over the dictionary.
  const auto gpu = system.call<uint32_t>("IOServiceGetMatchingService", 0U,
                                         system.call("IOServiceMatching", "AGXAccelerator"));
  if (gpu == 0) return std::nullopt;
  const auto number = system.own(system.call("IORegistryEntryCreateCFProperty", gpu,
                                             system.string("gpu-core-count").get(), Object{}, 0U));
  system.call<int>("IOObjectRelease", gpu);
  int32_t cores = 0;
  if (!number || system.call<uint8_t>("CFNumberGetValue", number.get(), kInt32Number, &cores) == 0)
    return std::nullopt;
  return cores;
}

int apple_fast_cores(const std::string& library) {
  const SharedLibrary loaded(library);
  const auto ask = [&]<class T>(const std::string& name, T answer) {
    size_t size = sizeof answer;
    Foundation(loaded).call<int>("sysctlbyname", name.c_str(), &answer, &size, Object{}, size_t{});
    return answer;
  };
  int cores = 0;
  for (int level = 0; level < ask("hw.nperflevels", 0); ++level) {
    const std::string prefix = fmt::format("hw.perflevel{}.", level);
    const std::string_view efficiency = "Efficiency";
    const auto name = ask(prefix + "name", std::array<char, 64>{});
    // Before macOS 13 the levels have no names, and only the first is fast.
    if (level == 0 || (name[0] != 0 && name.data() != efficiency)) cores += ask(prefix + "physicalcpu", 0);
  }
  return std::max(1, cores > 0 ? cores : ask("hw.physicalcpu", 0));
}

// host_statistics() would do, but past a few calls in a second, by any process, it repeats its last answer.
std::optional<Seconds> apple_cpu_busy(const std::string& library) {
  constexpr int kLoadInfo = 2;
  constexpr size_t kStates = 4, kIdle = 2;
  const SharedLibrary loaded(library);
  const Foundation system(loaded);
  const auto host = system.call<uint32_t>("mach_host_self");
  const auto task = system.call<uint32_t>("mach_task_self");
  uint32_t cpus = 0;
  uint32_t* ticks = nullptr;
  uint32_t count = 0;
  const int error = system.call<int>("host_processor_info", host, kLoadInfo, &cpus, &ticks, &count);
  system.call<int>("mach_port_deallocate", task, host);
  if (error != 0 || ticks == nullptr) return std::nullopt;
  double busy = 0;
  for (size_t index = 0; index < count; ++index) busy += index % kStates == kIdle ? 0 : ticks[index];
  system.call<int>("vm_deallocate", task, ticks, count * sizeof *ticks);
  return busy / static_cast<double>(::sysconf(_SC_CLK_TCK));
}

AppleEnergyMeter::AppleEnergyMeter(Device device, const std::string& library)
    : counts_gpu_(device == Device::metal), library_(library) {
  const Foundation system(library_);
  const auto group =
      system.own(system.call("IOReportCopyChannelsInGroup", system.string("Energy Model").get(), Object{},
                             uint64_t{}, uint64_t{}, uint64_t{}));
  if (!group) return;
  Object channels = nullptr;
  subscription_ = system.own(
      system.call("IOReportCreateSubscription", Object{}, group.get(), &channels, uint64_t{}, Object{}));
  channels_ = system.own(channels);
}

std::optional<std::map<char, double>> AppleEnergyMeter::read_parts() const {
  static const std::map<std::string, double> units = {{"mJ", 1e-3}, {"uJ", 1e-6}, {"nJ", 1e-9}};
  if (!subscription_ || !channels_) return std::nullopt;
  const Foundation system(library_);
  const auto samples =
      system.own(system.call("IOReportCreateSamples", subscription_.get(), channels_.get(), Object{}));
  const Object list =
      samples ? system.call("CFDictionaryGetValue", samples.get(), system.string("IOReportChannels").get())
              : nullptr;
  std::map<char, double> parts;  // by the initial of CPU, GPU and DRAM
  for (long i = 0; list != nullptr && i < system.call<long>("CFArrayGetCount", list); ++i) {
    const Object channel = system.call("CFArrayGetValueAtIndex", list, i);
    // The other channels are parts of these. A chip of two dies has "DIE_0_CPU Energy".
    const std::string name = system.text(system.call("IOReportChannelGetChannelName", channel));
    const bool cpu = name.ends_with("CPU Energy");
    if (!cpu && !(counts_gpu_ && name == "GPU Energy") && !name.starts_with("DRAM")) continue;
    const auto unit = units.find(system.text(system.call("IOReportChannelGetUnitLabel", channel)));
    if (unit == units.end()) return std::nullopt;
    parts[cpu ? 'C' : name[0]] +=
        unit->second * static_cast<double>(system.call<int64_t>("IOReportSimpleGetIntegerValue", channel, 0));
  }
  if (parts['C'] <= 0 || (counts_gpu_ && parts['G'] <= 0)) return std::nullopt;
  return parts;
}

std::optional<double> AppleEnergyMeter::read() {
  const std::scoped_lock lock(mutex_);
  const Seconds before = steady_now();
  const auto parts = read_parts();
  if (!parts) return std::nullopt;
  double sum = 0;
  for (const auto& [part, joules] : *parts) {
    Counter& counter = counters_[part];
    if (counter.seen_since == 0 || counter.joules != joules) counter = {joules, steady_now()};
    longest_standstill_ = std::max(longest_standstill_, before - counter.seen_since);
    sum += joules;
  }
  return longest_standstill_ > kLongestStandstill ? std::nullopt : std::optional(sum);
}

std::optional<double> AppleEnergyMeter::joules() {
  const std::optional<double> sum = read();
  if (sum && !watcher_.valid()) {
    watcher_ = std::async(std::launch::async, [this] {
      while (!stop_.wait(kWatchEvery) && read()) {
      }
    });
  }
  return sum;
}

Seconds AppleEnergyMeter::window() const {
  const std::scoped_lock lock(mutex_);
  return 20 * (longest_standstill_ + kWatchEvery);
}

}  // namespace nightbench
