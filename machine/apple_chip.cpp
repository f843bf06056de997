#include "machine/apple_chip.h"

#include <array>
#include <cstdint>
#include <map>

namespace nightbench {
namespace {

using Object = const void*;

// CoreFoundation's functions, and those of the library that brings it in.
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

AppleEnergyMeter::AppleEnergyMeter(const std::string& library) : library_(library) {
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

std::optional<double> AppleEnergyMeter::joules() const {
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
    if (!cpu && name != "GPU Energy" && !name.starts_with("DRAM")) continue;
    const auto unit = units.find(system.text(system.call("IOReportChannelGetUnitLabel", channel)));
    if (unit == units.end()) return std::nullopt;
    parts[cpu ? 'C' : name[0]] +=
        unit->second * static_cast<double>(system.call<int64_t>("IOReportSimpleGetIntegerValue", channel, 0));
  }
  if (parts['C'] <= 0 || parts['G'] <= 0) return std::nullopt;
  return parts['C'] + parts['G'] + parts['D'];
}

}  // namespace nightbench
