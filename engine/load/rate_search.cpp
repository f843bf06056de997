#include "engine/load/rate_search.h"

#include <algorithm>

namespace nightbench {

RateBracket find_max_rate(const RateProbes& probes, size_t most_concurrency) {
  constexpr double kLeastGain = 1.1;
  constexpr double kPrecision = 0.05;
  RateProbes::Closed closed = probes.closed_loop(1);
  const double alone = closed.throughput;
  // What misses the SLO with the server to itself would miss it at any rate.
  if (!closed.meets_slo) return {0, alone};

  RateBracket bracket{0, alone};
  for (size_t concurrency = 1; concurrency < most_concurrency && !closed.has_too_many_errors;) {
    concurrency = std::min(4 * concurrency, most_concurrency);
    closed = probes.closed_loop(concurrency);
    const bool has_gained = closed.throughput > kLeastGain * bracket.high;
    bracket.high = std::max(bracket.high, closed.throughput);
    if (!has_gained) break;
  }
  // Below this the server is idle nearly all the time, and a probe would take very long.
  const double lowest = alone / 64;
  while (bracket.low < (1 - kPrecision) * bracket.high && bracket.high > lowest) {
    const double rate = (bracket.low + bracket.high) / 2;
    (probes.meets_slo_at(rate) ? bracket.low : bracket.high) = rate;
  }
  return bracket;
}

}  // namespace nightbench
