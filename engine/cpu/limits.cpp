#include "engine/cpu/limits.h"

#include <algorithm>
#include <numeric>

#include "base/clock.h"
#include "engine/cpu/kernels.h"
#include "machine/host.h"

namespace nightbench {
namespace {

#ifdef NIGHTBENCH_SANITIZED
constexpr size_t kProbeShrink = 64;  // it would take a minute to measure nothing but the sanitizer
#else
constexpr size_t kProbeShrink = 1;
#endif

// Threads take these as they come free, as they take the engine's work. With one part each, the limit would
// be that of the slowest core, which the engine can exceed.
constexpr size_t kPartsAThread = 64;

size_t probe_floats(size_t threads) {
  const size_t wanted = std::max<size_t>(size_t{1} << 30, threads * (size_t{64} << 20)) / kProbeShrink;
  const size_t bytes = std::min(wanted, static_cast<size_t>(available_memory()) / 2);
  return bytes / sizeof(float) / threads / kPartsAThread / kPanelWidth * kPanelWidth;
}

}  // namespace

CpuProbe::CpuProbe(size_t threads)
    : pool_(threads),
      floats_(probe_floats(threads)),
      memory_(threads * kPartsAThread * floats_ * sizeof(float)) {}

template <class Work>
double CpuProbe::rate(const Work& work) {
  const Confinement placed = pool_.place_caller();
  std::vector<double> done(pool_.threads() * kPartsAThread);
  pool_.for_each(pool_.threads(), [](size_t /*part*/, size_t /*thread*/) {});  // wakes them
  const Seconds start = steady_now();
  pool_.for_each(done.size(), [&](size_t part, size_t /*thread*/) { done[part] = work(part); });
  return std::accumulate(done.begin(), done.end(), 0.0) / (steady_now() - start);
}

std::vector<double> CpuProbe::bytes_a_second() {
  std::vector<double> rates;
  for (const auto& way :
       {std::pair(1U, true), {2U, true}, {4U, true}, {8U, true}, {2U, false}, {4U, false}, {8U, false}}) {
    rates.push_back(rate([&](size_t part) {
      cpu_kernels().read_streams(memory_.floats() + part * floats_, floats_, way.first, way.second);
      return static_cast<double>(floats_ * sizeof(float));
    }));
  }
  return rates;
}

double CpuProbe::operations_a_second() {
  return rate([](size_t /*part*/) {
    double operations = 0;
    cpu_kernels().multiply_add(10'000'000 / kPartsAThread / kProbeShrink, operations);
    return operations;
  });
}

DeviceLimits measure_cpu_limits(size_t threads) {
  constexpr Seconds kTrying = 1.5;
  CpuProbe probe(threads);
  DeviceLimits limits;
  for (const Seconds end = steady_now() + kTrying; steady_now() < end;) {
    limits.bytes_a_second = std::max(limits.bytes_a_second, std::ranges::max(probe.bytes_a_second()));
    limits.operations_a_second = std::max(limits.operations_a_second, probe.operations_a_second());
  }
  return limits;
}

}  // namespace nightbench
