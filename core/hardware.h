#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/expressions/expression.h"
#include "base/value.h"
#include "core/ids.h"
#include "core/parameters.h"

namespace nightbench {

// One device, and the host around it.
struct Hardware {
  Device device = Device::cpu;
  std::string name;                   // the device's model; for a CPU slot, the CPU's
  int64_t memory = 0;                 // the device's bytes; for a CPU slot, the host's
  std::optional<double> power_limit;  // watts
  std::string cpu;
  int cores = 0;  // allotted
  int64_t host_memory = 0;
  std::string arch;
  std::string os;  // the family: linux or macos
  std::optional<std::string> os_version;
  std::optional<std::string> kernel;
  std::optional<std::string> driver;
  std::optional<std::string> runtime;
  NIGHTBENCH_FIELDS(device, name, memory, power_limit, cpu, cores, host_memory, arch, os, os_version, kernel,
                    driver, runtime)
};

// The memory that a kernel reports moves by some megabytes between boots, so only whole GiB count.
inline int64_t whole_gibibytes(int64_t bytes) { return (bytes - 1) / (int64_t{1} << 30) + 1; }

// Returns a readable id, equal for slots whose results may be pooled: "amd-epyc-7763-16c-3fa9c1d2".
ClassId hardware_class(const Hardware& hardware);
// The class of one machine's slots, for `each: machine`.
ClassId machine_class(const Hardware& hardware, const MachineId& machine);
// The class of an imported result, from the Hardware fields that its file gives. Empty if nothing is known.
ClassId reported_class(const Params& hardware, const std::optional<std::string>& machine);
// What is known of the hardware, under the names that filters use: "hardware.memory".
Params hardware_values(const Hardware& hardware);

void add_hardware_fields(Fields& fields);

// A GPU at one moment.
struct GpuCondition {
  std::optional<double> core_clock, memory_clock;  // MHz
  std::string throttling;                          // what holds its clock down that should not, if anything
  std::optional<bool> is_at_power_limit;
};

// The closest path between two GPUs, fastest first. After NVLink come NVML's levels of PCIe: one board, one
// switch, several switches, one host bridge, one NUMA node, and across nodes.
NIGHTBENCH_ENUM(GpuLink, nvlink, board, pcie_switch, pcie_switches, host_bridge, numa_node, system)

// One GPU's links to others, by their UUIDs. One that is not known is absent.
using GpuLinks = std::map<std::string, GpuLink>;

// A place on an agent where one job runs at a time.
struct Slot {
  Hardware hardware;
  bool best = true;                      // whether `device: auto` picks this kind of device on its machine
  std::optional<std::string> device_id;  // which of its machine's GPUs: the UUID
  GpuLinks links{};

  // Names the device. Slots that share a device have the same name.
  std::string device_name() const { return device_id.value_or(name_of(hardware.device)); }
  NIGHTBENCH_FIELDS(hardware, best, device_id, links)
};

// What tells apart hosts that were cloned with one machine id.
struct HostMarks {
  std::string name;                  // the host name; empty if the machine id alone is enough
  std::set<std::string> hardware{};  // hashes of its network cards' permanent MAC addresses
  NIGHTBENCH_FIELDS(name, hardware)
};

// What an agent tells its coordinator about itself.
struct AgentProfile {
  std::string name;
  MachineId machine_id;
  std::set<std::string> tags;
  std::vector<Slot> slots;
  bool allows_commands = false;
  SweepId only_sweep;  // set for the agent of a `nightbench run`, which serves that sweep alone
  std::string version;
  std::string incarnation;          // a new id each time the agent's process starts
  std::set<std::string> secrets{};  // the variables that sweeps may ask for
  HostMarks host{};
  std::optional<double> price{};  // of the whole machine, for an hour
  // The first slot of each GPU that is of the same hardware class as this slot's. None for another device.
  std::vector<int> gpus_like(size_t slot) const;

  NIGHTBENCH_FIELDS(name, machine_id, tags, slots, allows_commands, only_sweep, version, incarnation, secrets,
                    host, price)
};

// Whether an agent takes jobs, and what someone who is waiting for it should know.
struct AgentCondition {
  enum class State { ready, draining, paused, set_aside };  // set_aside: its jobs keep failing

  State state = State::ready;
  std::string remark;

  bool operator==(const AgentCondition&) const = default;
  NIGHTBENCH_FIELDS(state, remark)
};
constexpr auto names_of(AgentCondition::State /*unused*/) {
  return spellings("ready", "draining", "paused", "set_aside");
}

// A slot as one sweep sees it.
struct SweepSlot {
  ClassId hardware_class;
  std::string machine_name;
  Slot slot;
  bool allows_commands = false;
  size_t gpus = 1;  // the largest `gpu_count` that its agent can give a job of this class

  NIGHTBENCH_FIELDS(hardware_class, machine_name, slot, allows_commands, gpus)
};

}  // namespace nightbench
