#pragma once

#include <vector>

#include "core/job.h"
#include "engine/cpu/memory.h"
#include "engine/cpu/thread_pool.h"

namespace nightbench {

// Takes single readings of the peak memory bandwidth and arithmetic rate of a number of threads.
class CpuProbe {
 public:
  explicit CpuProbe(size_t threads);

  // Reads far more memory than the caches hold, once per access pattern, since the best depends on the CPU.
  std::vector<double> bytes_a_second();
  double operations_a_second();

 private:
  // `work` runs for every part, and returns how much it did.
  template <class Work>
  double rate(const Work& work);

  ThreadPool pool_;
  size_t floats_;  // in each part
  Block memory_;
};

// The best of a second and a half of readings, since a disturbance can only lower a reading.
DeviceLimits measure_cpu_limits(size_t threads);

}  // namespace nightbench
