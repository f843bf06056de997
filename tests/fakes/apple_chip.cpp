// Stands in for IOKit, IOReport, CoreFoundation and libSystem: a chip of two dies, with 60 GPU cores.

#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstring>
#include <map>
#include <string>
#include <vector>

namespace {

struct Object {
  std::string text;
  int64_t number = 0;
  std::vector<Object> parts;
};

std::atomic<double> cpu_step = 0;
std::vector<std::pair<std::string, int>> levels;
uint32_t ticks = 0;

// A counter of so many units a second, which moves every `step` seconds.
Object channel(const char* name, const char* unit, double rate, double step = 0) {
  static const auto start = std::chrono::steady_clock::now() - std::chrono::seconds(1000);
  double now = std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  if (step > 0) now = step * static_cast<double>(static_cast<int64_t>(now / step));
  return {"", static_cast<int64_t>(rate * now), {{name}, {unit}}};
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
void CFRelease(Object* object) { delete object; }
Object* CFStringCreateWithCString(void* /*allocator*/, const char* text, uint32_t /*encoding*/) {
  return new Object{text};
}
uint8_t CFStringGetCString(Object* string, char* buffer, long size, uint32_t /*encoding*/) {
  return static_cast<uint8_t>(std::snprintf(buffer, static_cast<size_t>(size), "%s", string->text.c_str()) <
                              size);
}
uint8_t CFNumberGetValue(Object* number, long type, int32_t* value) {
  *value = static_cast<int32_t>(number->number);
  return static_cast<uint8_t>(type == 3);
}
Object* CFDictionaryGetValue(Object* dictionary, Object* key) {
  return key->text == dictionary->text ? dictionary : nullptr;
}
long CFArrayGetCount(Object* array) { return static_cast<long>(array->parts.size()); }
Object* CFArrayGetValueAtIndex(Object* array, long index) {
  return &array->parts[static_cast<size_t>(index)];
}

Object* IOServiceMatching(const char* name) { return new Object{name}; }
uint32_t IOServiceGetMatchingService(uint32_t /*port*/, Object* matching) {
  const bool found = matching->text == "AGXAccelerator";
  delete matching;
  return found ? 7 : 0;
}
int IOObjectRelease(uint32_t /*service*/) { return 0; }
Object* IORegistryEntryCreateCFProperty(uint32_t service, Object* key, void* /*allocator*/,
                                        uint32_t /*options*/) {
  return service == 7 && key->text == "gpu-core-count" ? new Object{"", 60} : nullptr;
}

Object* IOReportCopyChannelsInGroup(Object* group, Object* /*subgroup*/, uint64_t /*a*/, uint64_t /*b*/,
                                    uint64_t /*c*/) {
  return group->text == "Energy Model" ? new Object : nullptr;
}
Object* IOReportCreateSubscription(void* /*a*/, Object* /*wanted*/, Object** channels, uint64_t /*b*/,
                                   void* /*c*/) {
  *channels = new Object;
  return new Object;
}
Object* IOReportCreateSamples(Object* /*subscription*/, Object* /*channels*/, void* /*a*/) {
  return new Object{
      "IOReportChannels",
      0,
      {channel("DIE_0_CPU Energy", "mJ", 1000, cpu_step), channel("DIE_1_CPU Energy", "mJ", 2000, cpu_step),
       channel("PCPU0", "mJ", 900, cpu_step), channel("GPU Energy", "nJ", 4e9), channel("GPU0", "mJ", 4000),
       channel("DRAM0_0", "uJ", 500'000, cpu_step)}};
}
Object* IOReportChannelGetChannelName(Object* item) { return &item->parts.front(); }
Object* IOReportChannelGetUnitLabel(Object* item) { return &item->parts.back(); }
int64_t IOReportSimpleGetIntegerValue(Object* item, int /*index*/) { return item->number; }

int sysctlbyname(const char* name, void* answer, size_t* size, void* /*value*/, size_t /*value_size*/) {
  std::map<std::string, int> numbers = {{"hw.physicalcpu", 99}, {"hw.nperflevels", levels.size()}};
  for (size_t level = 0; level < levels.size(); ++level) {
    const std::string prefix = "hw.perflevel" + std::to_string(level);
    if (name == prefix + ".name")
      std::snprintf(static_cast<char*>(answer), *size, "%s", levels[level].first.c_str());
    numbers[prefix + ".physicalcpu"] = levels[level].second;
  }
  if (numbers.contains(name)) std::memcpy(answer, &numbers[name], sizeof(int));
  return 0;
}
// Between two calls each of two CPUs spends 1 tick as user, 2 as system, 50 idle and 4 nice.
int host_processor_info(uint32_t /*host*/, int flavor, uint32_t* cpus, uint32_t** info, uint32_t* count) {
  ++ticks;
  *cpus = 2;
  *count = 8;
  *info = new uint32_t[8]{ticks, 2 * ticks, 50 * ticks, 4 * ticks, ticks, 2 * ticks, 50 * ticks, 4 * ticks};
  return flavor == 2 ? 0 : 4;
}
int vm_deallocate(uint32_t /*task*/, const uint32_t* info, size_t /*bytes*/) {
  delete[] info;
  return 0;
}

void fake_cpu_step(double seconds) { cpu_step = seconds; }
void fake_levels(const char* first, int first_cores, const char* second, int second_cores) {
  levels = {{first, first_cores}, {second, second_cores}};
}
}
// NOLINTEND(readability-identifier-naming)
