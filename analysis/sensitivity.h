#pragma once

// What a sweep can expect to detect, going by the noise of earlier results.

#include "storage/sqlite.h"
#include "sweeps/plan.h"

namespace nightbench {

struct EarlierNoise {
  std::string metric;
  double deviation = 0;  // between the trials of one point in one sweep, of the logarithm
  size_t results = 0;
};

// From the newest results of the sweep's name, or else of its points. Nothing if no point has had two trials.
std::optional<EarlierNoise> earlier_noise(Sqlite& database, const Plan& plan);

// Simulates the plan's own test under normal noise, and returns the least slowdown that it finds 4 times
// in 5. That test is its gate, or else the verdict on one point against the run before. Nothing if it could
// find none.
std::optional<double> detectable_slowdown(const Plan& plan, double deviation);

}  // namespace nightbench
