#pragma once

#include <optional>
#include <vector>

#include "core/serving/load_params.h"

namespace nightbench {

// When conversations start. A conversation's later turns are each due when the reply before has ended.
struct Schedule {
  size_t requests = 0;  // the most that are sent; the last conversation may be cut short
  std::vector<Seconds>
      starts{};  // in order. Empty for a closed loop, which starts one whenever there is room
  std::optional<size_t> concurrency{};
  std::optional<Seconds> duration{};  // a closed loop sends nothing new after this

  bool is_open() const { return !starts.empty(); }
};

// Returns `count` times from 0, whose gaps follow the distribution. The gaps are scaled to add up to `span`,
// so that every trial offers exactly the rate that was asked for. `burstiness` is the gamma distribution's
// shape.
std::vector<Seconds> arrival_times(size_t count, Seconds span, Arrivals arrivals, double burstiness,
                                   uint64_t seed);

}  // namespace nightbench
