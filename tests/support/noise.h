#pragma once

#include <cmath>
#include <numbers>

#include "base/random.h"

namespace nightbench {

// Seeded factors by which a timing is off. Each has a median of 1.
class Noise {
 public:
  explicit Noise(uint64_t seed) : random_(Random::mix(seed)) {}

  double uniform() { return (static_cast<double>(random_.next() >> 11) + 0.5) * 0x1p-53; }
  double normal() {
    const double radius = std::sqrt(-2 * std::log(uniform()));
    return radius * std::cos(2 * std::numbers::pi * uniform());
  }
  double gaussian(double sigma = 0.02) { return 1 + sigma * normal(); }
  // A deviation of about 2%, with a long tail of slow runs.
  double skewed() { return 1 + 0.033 * (std::exp(0.5 * normal()) - 1); }
  // One in twenty is 1.2 to 3 times as slow. They come out of the slower half, so the median stays.
  double with_outliers(double factor) {
    return factor > 1 && uniform() < 0.1 ? 1.2 + 1.8 * uniform() : factor;
  }
  double rough() { return with_outliers(skewed()); }

 private:
  Random random_;
};

}  // namespace nightbench
