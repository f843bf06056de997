#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/files.h"

namespace nightbench {

// The energy of the CPU packages and their memory, from Linux's RAPL counters. It is the whole machine's, not
// one process's. `root` lets tests supply /sys.
class RaplMeter {
 public:
  explicit RaplMeter(const Path& root = "/");

  // Why there are no readings, and what to do about it; empty if there are.
  const std::string& obstacle() const { return obstacle_; }
  // Returns the energy since the first call. The counters wrap around: if two calls are so far apart that a
  // wrap could have been missed, this call and all later ones return nothing.
  std::optional<double> joules(Seconds now);

 private:
  struct Counter {
    Path file;
    double range = 0;  // microjoules
    double last = 0;
  };

  std::vector<Counter> counters_;
  std::string obstacle_;
  std::optional<Seconds> read_at_;
  double total_ = 0;
};

}  // namespace nightbench
