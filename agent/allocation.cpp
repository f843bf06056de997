#include "agent/allocation.h"

#ifdef __linux__
#include <sched.h>
#endif

#include <cstdlib>

#include "core/digest.h"
#include "core/error.h"
#include "core/folders.h"
#include "core/value.h"

namespace nightbench {
namespace {

std::optional<double> slurm_number(const char* variable) {
  const auto number = parse_number(environment_variable(variable).value_or(""));
  return number ? std::optional(number->number()) : std::nullopt;
}

void keep_to_cpus([[maybe_unused]] double most) {
#ifdef __linux__
  cpu_set_t allowed;
  if (::sched_getaffinity(0, sizeof allowed, &allowed) != 0) throw errno_error("read", "the CPU affinity");
  int kept = 0;
  for (size_t cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &allowed) && ++kept > most) CPU_CLR(cpu, &allowed);
  }
  if (::sched_setaffinity(0, sizeof allowed, &allowed) != 0) throw errno_error("set", "the CPU affinity");
#endif
}

}  // namespace

Allocation enter_allocation() {
  const auto node = environment_variable("SLURMD_NODENAME");
  if (!node || !environment_variable("SLURM_JOB_ID"))
    throw input_error("--slurm is for an agent inside a Slurm job; nightbench slurm submits those");
  if (const auto cpus = slurm_number("SLURM_CPUS_ON_NODE"); cpus >= 1) keep_to_cpus(*cpus);
  // A job with no GPU inherits the variable of whoever submitted it, or has none and sees them all.
  const bool has_gpus = environment_variable("SLURM_JOB_GPUS") || environment_variable("SLURM_STEP_GPUS");
  ::setenv("CUDA_VISIBLE_DEVICES", "", has_gpus ? 0 : 1);
  const auto end = slurm_number("SLURM_JOB_END_TIME");
  return {*node,
          {short_hash(fmt::format("nightbench node {} {}", environment_variable("SLURM_CLUSTER_NAME").value_or(""), *node))},
          end ? std::optional(*end - wall_now()) : std::nullopt};
}

}  // namespace nightbench
