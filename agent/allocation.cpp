#include "agent/allocation.h"

#ifdef __linux__
#include <sched.h>
#endif

#include <algorithm>
#include <cstdlib>

#include "agent/profile.h"
#include "base/digest.h"
#include "base/error.h"
#include "base/folders.h"
#include "base/value.h"

namespace nightbench {
namespace {

std::optional<double> slurm_number(const char* variable) {
  const auto number = parse_number(environment_variable(variable).value_or(""));
  return number ? std::optional(number->number()) : std::nullopt;
}

void keep_to_cpus([[maybe_unused]] size_t count, [[maybe_unused]] size_t neighbours) {
#ifdef __linux__
  cpu_set_t allowed;
  if (::sched_getaffinity(0, sizeof allowed, &allowed) != 0) throw errno_error("read", "the CPU affinity");
  const size_t shares = static_cast<size_t>(CPU_COUNT(&allowed)) / count;
  if (shares == 0) return;
  for (size_t cpu = 0, place = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed) && place++ / count != neighbours % shares) CPU_CLR(cpu, &allowed);
  }
  if (::sched_setaffinity(0, sizeof allowed, &allowed) != 0) throw errno_error("set", "the CPU affinity");
#endif
}

}  // namespace

Allocation Allocation::from_environment() {
  const auto node = environment_variable("SLURMD_NODENAME");
  if (!node || !environment_variable("SLURM_JOB_ID"))
    throw input_error("--slurm is for an agent inside a Slurm job; nightbench slurm submits those");
  const std::string cluster = environment_variable("SLURM_CLUSTER_NAME").value_or("");
  const auto end = slurm_number("SLURM_JOB_END_TIME");
  return {*node,
          {short_hash(fmt::format("nightbench node {} {}", cluster, *node))},
          end ? std::optional(*end - wall_now()) : std::nullopt,
          slurm_number("SLURM_CPUS_ON_NODE"),
          environment_variable("SLURM_JOB_GPUS") || environment_variable("SLURM_STEP_GPUS")};
}

AgentProfile Allocation::enter(size_t neighbours, int slots_a_device) const {
  if (cpus >= 1) keep_to_cpus(static_cast<size_t>(*cpus), neighbours);
  // A job with no GPU inherits the variable of whoever submitted it, or has none and sees them all.
  ::setenv("CUDA_VISIBLE_DEVICES", "", has_gpus ? 0 : 1);
  AgentProfile profile = probe_machine(slots_a_device);
  profile.name = node;
  profile.machine_id = machine_id;
  profile.host = {};
  if (!has_gpus) return profile;
  // Else `device: auto` could come to mean the CPU, unnoticed.
  for (Slot& slot : profile.slots) slot.best = slot.hardware.device != Device::cpu;
  if (std::ranges::none_of(profile.slots, &Slot::best))
    throw environment_error(
        "Slurm gave this agent GPUs, but none can be used; nightbench doctor on {} says why", node);
  return profile;
}

}  // namespace nightbench
