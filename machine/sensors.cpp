#include "machine/sensors.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <ctime>
#include <sstream>

#ifdef __APPLE__
#include <mach/mach.h>
#else
#include <sched.h>
#include <sys/sysinfo.h>
#endif

#include "base/units.h"
#include "machine/apple_chip.h"
#include "machine/host.h"

namespace nightbench {
namespace {

Seconds read_clock(clockid_t clock) {
  timespec time{};
  ::clock_gettime(clock, &time);
  return static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9;
}

#ifdef __APPLE__

class HostSensors {
 public:
  explicit HostSensors(const Path& /*root*/) {
    if (register_check_ == nullptr || get_state_ == nullptr ||
        register_check_("com.apple.system.thermalpressurelevel", &thermal_) != 0)
      thermal_ = -1;
  }

  SensorReading read() const {
    constexpr double kOnMains = -2;  // kIOPSTimeRemainingUnlimited
    SensorReading reading{.awake = read_clock(CLOCK_UPTIME_RAW)};
    reading.asleep = read_clock(CLOCK_MONOTONIC_RAW) - reading.awake;
    reading.cpus = static_cast<int>(::sysconf(_SC_NPROCESSORS_ONLN));
    reading.cpu_busy = apple_cpu_busy();
    vm_statistics64_data_t pages{};
    mach_msg_type_number_t count = HOST_VM_INFO64_COUNT;
    if (host_statistics64(host_, HOST_VM_INFO64, reinterpret_cast<host_info64_t>(&pages), &count) ==
        KERN_SUCCESS)
      reading.swapped_bytes =
          static_cast<double>(pages.swapins + pages.swapouts) * static_cast<double>(::sysconf(_SC_PAGESIZE));
    uint64_t pressure = 0;
    reading.throttled = thermal_ >= 0 && get_state_(thermal_, &pressure) == 0 && pressure > 0;
    reading.on_battery = battery_time_ != nullptr && battery_time_() != kOnMains;
    return reading;
  }

 private:
  SharedLibrary iokit_{kIoKitLibrary};
  mach_port_t host_ = mach_host_self();
  int thermal_ = -1;
  double (*battery_time_)() = iokit_.find<double()>("IOPSGetTimeRemainingEstimate");
  uint32_t (*register_check_)(const char*,
                              int*) = iokit_.find<uint32_t(const char*, int*)>("notify_register_check");
  uint32_t (*get_state_)(int, uint64_t*) = iokit_.find<uint32_t(int, uint64_t*)>("notify_get_state");
};

#else

std::vector<Path> entries_of(const Path& folder) {
  std::error_code missing;
  return {std::filesystem::directory_iterator(folder, missing), std::filesystem::directory_iterator()};
}

std::string word_in(const Path& file) { return std::string(trim(try_read_file(file).value_or(""))); }
double number_in(const std::string& text) { return std::strtod(text.c_str(), nullptr); }

class HostSensors {
 public:
  // The files are looked for once, since a job may be over in a millisecond.
  explicit HostSensors(Path root) : root_(std::move(root)) {
    ::sched_getaffinity(0, sizeof allowed_, &allowed_);
    for (size_t cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
      if (!CPU_ISSET(cpu, &allowed_)) continue;
      for (const Path& file :
           entries_of(root_ / fmt::format("sys/devices/system/cpu/cpu{}/thermal_throttle", cpu))) {
        if (file.native().ends_with("_count")) throttle_counts_.push_back(file);
      }
    }
    for (const Path& cooler : entries_of(root_ / "sys/class/thermal")) {
      const std::string type = word_in(cooler / "type");
      if (type == "Processor" || type == "intel_powerclamp" || type.find("cpufreq") != std::string::npos)
        cooling_states_.push_back(cooler / "cur_state");
    }
    for (const Path& supply : entries_of(root_ / "sys/class/power_supply")) {
      // A mouse's battery has the scope Device.
      if (word_in(supply / "type") == "Battery" && word_in(supply / "scope") != "Device")
        batteries_.push_back(supply / "status");
    }
  }

  SensorReading read() const {
    SensorReading reading{.awake = read_clock(CLOCK_MONOTONIC)};
    reading.asleep = read_clock(CLOCK_BOOTTIME) - reading.awake;
    read_load(reading);
    const std::string memory = may_swap() ? word_in(root_ / "proc/vmstat") : "";
    for (const char* key : {"pswpin", "pswpout"})
      reading.swapped_bytes +=
          number_in(keyed_line(memory, key).value_or("")) * static_cast<double>(::sysconf(_SC_PAGESIZE));
    for (const Path& file : throttle_counts_) reading.throttle_events += number_in(word_in(file));
    reading.throttled =
        std::ranges::any_of(cooling_states_, [](const Path& file) { return number_in(word_in(file)) > 0; });
    reading.on_battery =
        std::ranges::any_of(batteries_, [](const Path& file) { return word_in(file) == "Discharging"; });
    return reading;
  }

 private:
  // Asking is far cheaper than having the kernel write out all its counters.
  bool may_swap() const {
    struct sysinfo memory{};
    return root_ != "/" || ::sysinfo(&memory) != 0 || memory.totalswap > 0;
  }

  // A line is: cpuN user nice system idle iowait irq softirq steal.
  void read_load(SensorReading& reading) const {
    for (const std::string& line : split(word_in(root_ / "proc/stat"), '\n')) {
      if (!line.starts_with("cpu") || line.starts_with("cpu ")) continue;
      std::istringstream fields(line.substr(3));
      size_t cpu = 0;
      std::array<double, 8> ticks{};
      fields >> cpu;
      for (double& count : ticks) fields >> count;
      if (!fields || cpu >= CPU_SETSIZE || !CPU_ISSET(cpu, &allowed_)) continue;
      ++reading.cpus;
      reading.cpu_busy =
          reading.cpu_busy.value_or(0) + (ticks[0] + ticks[1] + ticks[2] + ticks[5] + ticks[6] + ticks[7]) /
                                             static_cast<double>(::sysconf(_SC_CLK_TCK));
    }
  }

  Path root_;
  cpu_set_t allowed_{};
  std::vector<Path> throttle_counts_;
  std::vector<Path> cooling_states_;
  std::vector<Path> batteries_;
};

#endif

class SystemSensors : public Sensors {
 public:
  SystemSensors(const Path& root, const std::string& nvml) : host_(root), nvml_(nvml) {}

  SensorReading read(const std::vector<std::string>& gpus) const override {
    SensorReading reading = host_.read();
    for (const std::string& gpu : gpus) {
      if (reading.gpu_throttling.empty()) reading.gpu_throttling = nvml_.condition(gpu).throttling;
      reading.gpu_processes = std::max(reading.gpu_processes, nvml_.processes(gpu));
    }
    return reading;
  }

 private:
  HostSensors host_;
  Nvml nvml_;
};

}  // namespace

std::shared_ptr<const Sensors> system_sensors(const Path& root, const std::string& nvml) {
  return std::make_shared<SystemSensors>(root, nvml);
}

std::map<Flag, std::string> judge_disturbance(const SensorReading& before, const SensorReading& after,
                                              std::optional<Seconds> own_cpu, Device device) {
  constexpr Seconds kShortestSleep = 0.5;
  constexpr Seconds kLeastForeignTime = 0.25;  // the kernel counts in hundredths of a second, on each CPU
  constexpr double kLeastSwapped = 4 << 20;    // idle programs fetch a page now and then
  std::map<Flag, std::string> seen;
  if (const Seconds slept = after.asleep - before.asleep; slept >= kShortestSleep)
    seen.emplace(Flag::slept, "the machine slept for " + format_duration(slept));
  if (const Seconds elapsed = after.awake - before.awake;
      own_cpu && before.cpu_busy && after.cpu_busy && elapsed > 0) {
    const Seconds foreign = *after.cpu_busy - *before.cpu_busy - *own_cpu;
    // A CPU job shares its memory bandwidth with any load. A GPU job only needs a CPU or two to itself.
    const double cpus = after.cpus;
    const double tolerated = std::max(0.25, device == Device::cpu ? cpus / 20 : cpus - 2);
    if (foreign > kLeastForeignTime + tolerated * elapsed)
      seen.emplace(Flag::busy,
                   fmt::format("other work kept {:.1f} of {} CPUs busy", foreign / elapsed, after.cpus));
  }
  // The job's own process has not started at the one reading, and has ended at the other.
  if (own_cpu && before.gpu_processes + after.gpu_processes > 0)
    seen.emplace(Flag::busy, "another process held the GPU");
  for (const SensorReading* reading : {&after, &before}) {
    if (!reading->gpu_throttling.empty()) seen.emplace(Flag::throttled, reading->gpu_throttling);
  }
  if (const double swapped = after.swapped_bytes - before.swapped_bytes; swapped >= kLeastSwapped)
    seen.emplace(Flag::swapped, format_quantity(swapped, "B") + " went to or from swap");
  if (before.throttled || after.throttled || after.throttle_events > before.throttle_events)
    seen.emplace(Flag::throttled, "heat or a power limit slowed the processor");
  if (before.on_battery || after.on_battery) seen.emplace(Flag::on_battery, "the machine ran on its battery");
  return seen;
}

}  // namespace nightbench
