#include "machine/placement.h"

#include <sched.h>

#include <map>
#include <set>

#include "base/error.h"

namespace nightbench {
namespace {

using CpuMask = std::bitset<kMostCpus>;

#ifdef __APPLE__

CpuMask allowed_cpus() { return {}; }
void allow_cpus(const CpuMask& /*cpus*/) {}
int running_cpu() { return -1; }

#else

CpuMask allowed_cpus() {
  cpu_set_t allowed;
  if (::sched_getaffinity(0, sizeof allowed, &allowed) != 0) throw errno_error("read", "the CPU affinity");
  CpuMask cpus;
  for (size_t cpu = 0; cpu < kMostCpus; ++cpu) cpus[cpu] = CPU_ISSET(cpu, &allowed);
  return cpus;
}

void allow_cpus(const CpuMask& cpus) {
  if (cpus.none()) return;
  cpu_set_t allowed;
  CPU_ZERO(&allowed);
  for (size_t cpu = 0; cpu < kMostCpus; ++cpu) {
    if (cpus[cpu]) CPU_SET(cpu, &allowed);
  }
  ::sched_setaffinity(0, sizeof allowed, &allowed);
}

int running_cpu() { return ::sched_getcpu(); }

#endif

}  // namespace

std::vector<Cpus> allowed_cores(const Path& root) {
  struct Core {
    std::string socket;
    Cpus cpus;
  };
  std::map<std::string, Core> by_siblings;
  const CpuMask allowed = allowed_cpus();
  for (size_t cpu = 0; cpu < kMostCpus; ++cpu) {
    if (!allowed[cpu]) continue;
    const Path topology = root / fmt::format("sys/devices/system/cpu/cpu{}/topology", cpu);
    Core& core = by_siblings[try_read_file(topology / "thread_siblings_list").value_or(std::to_string(cpu))];
    core.socket = try_read_file(topology / "physical_package_id").value_or("");
    core.cpus.push_back(static_cast<int>(cpu));
  }
  std::set<std::pair<std::string, Cpus>> in_order;
  for (const auto& entry : by_siblings) in_order.emplace(entry.second.socket, entry.second.cpus);
  std::vector<Cpus> cores;
  for (const auto& core : in_order) cores.push_back(core.second);
  return cores;
}

std::vector<Cpus> deal_cores(const std::vector<Cpus>& cores, size_t threads) {
  std::vector<Cpus> hands(threads);
  if (threads <= cores.size()) {
    for (size_t core = 0; core < cores.size(); ++core) {
      Cpus& hand = hands[core % threads];
      hand.insert(hand.end(), cores[core].begin(), cores[core].end());
    }
    return hands;
  }
  // Every core gets a thread before any gets a second.
  for (size_t dealt = 0, sibling = 0; dealt < threads; ++sibling) {
    const size_t before = dealt;
    for (const Cpus& core : cores) {
      if (sibling < core.size() && dealt < threads) hands[dealt++] = {core[sibling]};
    }
    if (dealt == before) return std::vector<Cpus>(threads);
  }
  return hands;
}

std::optional<int> current_cpu() {
  const int cpu = running_cpu();
  return cpu >= 0 ? std::optional(cpu) : std::nullopt;
}

Confinement::Confinement(const Cpus& cpus) {
  if (cpus.empty()) return;
  before_ = allowed_cpus();
  CpuMask wanted;
  for (const int cpu : cpus) wanted.set(static_cast<size_t>(cpu));
  allow_cpus(wanted);
}

Confinement::~Confinement() { allow_cpus(before_); }

}  // namespace nightbench
