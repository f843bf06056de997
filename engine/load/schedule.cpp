#include "engine/load/schedule.h"

#include <cmath>
#include <numbers>

#include "base/random.h"

namespace nightbench {
namespace {

double draw_normal(Random& random) {
  const double radius = std::sqrt(-2 * std::log(random.fraction()));
  return radius * std::cos(2 * std::numbers::pi * random.fraction());
}

// By Marsaglia and Tsang's method. <random>'s distributions differ from one standard library to the next.
double draw_gamma(Random& random, double shape) {
  if (shape < 1) {
    const double larger = draw_gamma(random, shape + 1);
    return larger * std::pow(random.fraction(), 1 / shape);
  }
  const double d = shape - 1.0 / 3;
  for (;;) {
    const double x = draw_normal(random);
    const double v = std::pow(1 + x / std::sqrt(9 * d), 3);
    if (v > 0 && std::log(random.fraction()) < x * x / 2 + d * (1 - v + std::log(v))) return d * v;
  }
}

}  // namespace

std::vector<Seconds> arrival_times(size_t count, Seconds span, Arrivals arrivals, double burstiness,
                                   uint64_t seed) {
  Random random(seed);
  std::vector<Seconds> times(count);
  double total = 0;
  for (Seconds& time : times) {
    time = total;
    total +=
        arrivals == Arrivals::constant ? 1 : draw_gamma(random, arrivals == Arrivals::gamma ? burstiness : 1);
  }
  for (Seconds& time : times) time = total > 0 ? time / total * span : 0;
  return times;
}

}  // namespace nightbench
