#include "engine/apple/mlx_timing.h"

#include <future>

namespace nightbench::apple {

void time_steps(std::span<Seconds> times, const std::function<mx::array()>& queue_step) {
  std::vector<std::future<mx::array>> steps;
  std::future<void> timing;
  // After `timing`, so that if a step throws they are broken first, which ends that thread.
  std::vector<std::promise<mx::array>> queued(times.size());
  steps.reserve(times.size());
  for (std::promise<mx::array>& step : queued) steps.push_back(step.get_future());
  timing = std::async(std::launch::async, [&] {
    for (size_t index = 0; index < times.size(); ++index) {
      steps[index].get().wait();
      times[index] = steady_now();
    }
  });
  const Seconds start = steady_now();
  for (std::promise<mx::array>& step : queued) step.set_value(queue_step());
  timing.get();
  for (Seconds& time : times) time -= start;
}

}  // namespace nightbench::apple
