#include "workflows/doctor.h"

#include <chrono>
#include <thread>

#include "agent/adapters/native_calibration.h"
#include "agent/profile.h"
#include "base/folders.h"
#include "base/units.h"
#include "machine/apple_chip.h"
#include "machine/host.h"
#include "machine/mounts.h"
#include "machine/probe.h"
#include "machine/rapl.h"
#include "machine/sensors.h"
#include "workflows/engine_probe.h"

namespace nightbench {
namespace {

Finding examine_programs() {
  for (const char* name : {"nightbench-engine", "nightbench-supervisor"}) {
    if (!std::filesystem::exists(program_folder() / name))
      return {"programs", Health::broken,
              fmt::format("{} is missing from {}", name, program_folder().native())};
  }
  return {"programs", Health::ok, program_folder()};
}

Finding examine_limits(const Path& file) {
  const auto limits = known_limits(file);
  if (!limits)
    return {"limits", Health::ok,
            "not measured on a quiet machine yet; the first native job that has it to itself does that"};
  return {"limits", Health::ok,
          fmt::format("{:.1f} GB/s read, {:.1f} GFLOP/s; to have them measured again, delete {}",
                      limits->bytes_a_second / 1e9, limits->operations_a_second / 1e9, file.native())};
}

Finding examine_room(const char* check, const Path& path, const char* remedy) {
  constexpr int64_t kComfortable = int64_t{1} << 30;
  const int64_t free = free_bytes(path);
  const std::string detail = free == INT64_MAX ? path.native()
                                               : fmt::format("{}, with {} free", path.native(),
                                                             format_quantity(static_cast<double>(free), "B"));
  return free >= kComfortable ? Finding{check, Health::ok, detail}
                              : Finding{check, Health::warning, detail + "; a full disk pauses work", remedy};
}

Finding examine_database(const Path& file) {
  if (const auto kind = network_file_system(file))
    return {"database", Health::broken, fmt::format("{} is on {}, where it is refused", file.native(), *kind),
            "set NIGHTBENCH_DB to a file on a local disk"};
  return examine_room("database", file, "free some room, or set NIGHTBENCH_DB");
}

// Why there is no NVIDIA GPU to run on, and which are passed over.
void examine_nvidia_driver(bool has_slot, std::vector<Finding>& findings) {
  const Nvml nvml;
  const std::vector<std::string> uuids = nvml.uuids();
  for (const std::string& uuid : uuids) {
    if (nvml.is_partitioned(uuid))
      findings.push_back(
          {"cuda", Health::warning, uuid + " is partitioned by MIG, and takes no jobs", "turn MIG off"});
  }
  if (has_slot) return;
  const char* none =
      uuids.empty() ? "the driver shows no GPU" : "CUDA_VISIBLE_DEVICES leaves no whole GPU in sight";
  findings.push_back({"cuda", Health::absent, nvml.obstacle().empty() ? none : nvml.obstacle()});
}

void examine_gpus(const Path& cache, std::vector<Finding>& findings) {
  const AgentProfile machine = probe_machine(1);
  for (size_t index = 0; index < machine.slots.size(); ++index) {
    const Slot& slot = machine.slots[index];
    if (slot.hardware.device == Device::cpu) continue;
    const std::string device = name_of(slot.hardware.device);
    const std::string gpu = slot.hardware.name + (slot.device_id ? ", " + *slot.device_id : "");
    const Result engine = describe_engine_on(machine, index);
    const bool in_use = engine.status == Status::skipped;
    if (engine.status != Status::ok && !in_use) {
      findings.push_back({device, Health::warning,
                          fmt::format("{} takes no native jobs: {}", gpu, engine.error.value_or(""))});
      continue;
    }
    findings.push_back({device, Health::ok,
                        fmt::format("{}; class {}{}", gpu, hardware_class(slot.hardware).text,
                                    in_use ? "; a job is running, so its engine was not tried" : "")});
    findings.push_back(examine_limits(limits_file(cache, machine.machine_id, slot.hardware)));
    findings.back().check = fmt::format("{} limits", device);
  }
  const auto has = [&](Device device) {
    return std::ranges::any_of(machine.slots,
                               [&](const Slot& slot) { return slot.hardware.device == device; });
  };
  if (machine.slots.front().hardware.os != "macos") {
    examine_nvidia_driver(has(Device::cuda), findings);
  } else if (!has(Device::metal)) {
    findings.push_back({"metal", Health::absent, "this Mac shows no GPU of Apple's own"});
  }
}

Finding examine_energy(const Hardware& cpu) {
  if (AppleEnergyMeter(Device::cpu).joules())
    return {"energy", Health::ok, "from the chip's own model, by IOReport"};
  const std::string obstacle =
      cpu.os == "macos" ? "IOReport does not give it on this Mac" : RaplMeter().obstacle();
  return obstacle.empty() ? Finding{"energy", Health::ok, "from RAPL"}
                          : Finding{"energy", Health::absent, obstacle};
}

void examine_sensors(std::vector<Finding>& findings) {
  const auto sensors = system_sensors();
  const SensorReading before = sensors->read({});
  std::this_thread::sleep_for(std::chrono::seconds(1));
  const SensorReading after = sensors->read({});
  const std::map<Flag, std::string> seen = judge_disturbance(before, after, 0, Device::cpu);
  const auto examine = [&](const char* check, Flag flag, const char* fine, const char* remedy) {
    findings.push_back(seen.contains(flag) ? Finding{check, Health::warning, seen.at(flag), remedy}
                                           : Finding{check, Health::ok, fine});
  };
  examine("load", Flag::busy, "no other work",
          "stop it (top shows what it is), or start the agent on other cores with taskset");
  if (!after.cpu_busy)
    findings.back() = {"load", Health::absent, "it cannot be read here, so no result is flagged busy"};
  examine("swap", Flag::swapped, "not in use just now", "close large programs, or turn swap off");
  examine("throttling", Flag::throttled, "none is reported just now",
          "improve the cooling, or lower the clock to one that it can hold");
  examine("power", Flag::on_battery, "not on a battery", "plug it in");
}

// Where the kernel does not show them, as in most virtual machines, there is nothing to say.
void examine_clock_speed(std::vector<Finding>& findings) {
  const auto setting = [](const char* name) {
    return std::string(trim(try_read_file(system_root() / "sys/devices/system/cpu" / name).value_or("")));
  };
  if (const std::string governor = setting("cpu0/cpufreq/scaling_governor"); !governor.empty()) {
    findings.push_back(governor == "performance" ? Finding{"governor", Health::ok, governor}
                                                 : Finding{"governor", Health::warning,
                                                           governor + " lets the clock follow the load",
                                                           "sudo cpupower frequency-set -g performance"});
  }
  for (const auto& [file, on, off] :
       {std::tuple("intel_pstate/no_turbo", "0", "1"), std::tuple("cpufreq/boost", "1", "0")}) {
    if (setting(file) != on) continue;
    findings.push_back(
        {"turbo", Health::warning, "the clock depends on the temperature, and on what ran before",
         fmt::format("for steadier but lower figures: echo {} | sudo tee /sys/devices/system/cpu/{}", off,
                     file)});
  }
}

}  // namespace

std::vector<Finding> examine_machine(const Path& cache, const Path& database) {
  const Hardware cpu = probe_cpu();

  std::vector<Finding> findings = {
      {"cpu", Health::ok,
       fmt::format("{}, {}, {}; class {}", cpu.name, counted(static_cast<size_t>(cpu.cores), "core"),
                   format_quantity(static_cast<double>(cpu.memory), "B"), hardware_class(cpu).text)},
      examine_programs(),
      examine_limits(limits_file(cache, probe_machine_id(), cpu)),
      examine_energy(cpu),
      take_peak_resident()
          ? Finding{"memory by phase", Health::ok, "from the kernel's peak resident size"}
          : Finding{"memory by phase", Health::absent,
                    "this system cannot reset a process's peak resident size, so there is no max_ram"},
      examine_database(database),
      examine_room("cache", cache, "free some room, or set NIGHTBENCH_CACHE_DIR"),
  };
  examine_gpus(cache, findings);
  examine_sensors(findings);
  examine_clock_speed(findings);
  return findings;
}

}  // namespace nightbench
