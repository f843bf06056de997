#pragma once

#include <cstddef>
#include <functional>
#include <optional>

namespace nightbench {

// What the search needs of a server. Each call is one run of load, which leaves the server idle.
struct RateProbes {
  struct Closed {
    double throughput = 0;   // requests a second
    bool meets_slo = false;  // for most of its requests
    bool has_too_many_errors = false;
  };
  std::function<Closed(size_t concurrency)> closed_loop;
  std::function<bool(double rate)> meets_slo_at;
};

struct RateBracket {
  double low = 0;   // the highest rate that met the SLO; 0 if none did
  double high = 0;  // the lowest that missed it, or the server's capacity
};

// Finds the highest rate that meets the SLO, to within 5%.
//
// A short run at a rate just above the server's capacity may meet the SLO, though its queue would grow
// without end. So the search first finds the capacity, by closed loops of more and more clients, and then
// bisects below it.
RateBracket find_max_rate(const RateProbes& probes, size_t most_concurrency);

}  // namespace nightbench
