#pragma once

// What macOS tells of an Apple chip. Its libraries are loaded at run time, so building needs no framework,
// and tests can name a fake. Elsewhere they are missing, and nothing is read.

#include <future>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "base/immovable.h"
#include "base/shared_library.h"
#include "base/wakeup.h"
#include "core/parameters.h"

namespace nightbench {

inline constexpr const char* kIoKitLibrary = "/System/Library/Frameworks/IOKit.framework/IOKit";

inline constexpr const char* kSystemLibrary = "/usr/lib/libSystem.B.dylib";

// Returns the GPU's number of cores, or nothing for a GPU that is not Apple's own.
std::optional<int> apple_gpu_cores(const std::string& library = kIoKitLibrary);
// All physical cores but the efficiency ones. An M5 Pro has two fast kinds, and an Intel Mac names none.
int apple_fast_cores(const std::string& library = kSystemLibrary);
// Summed over the CPUs, since the machine started.
std::optional<Seconds> apple_cpu_busy(const std::string& library = kSystemLibrary);

// The energy of the chip's CPU and memory, and for a Metal job of its GPU, as the chip estimates it. Apple
// does not document IOReport, so anything unexpected gives no reading.
//
// On some chips a counter moves only every 0.5 to 2 s, or freezes. So from the first reading on, a thread
// watches how long each stands still.
class AppleEnergyMeter : Immovable {
 public:
  explicit AppleEnergyMeter(Device device, const std::string& library = "/usr/lib/libIOReport.dylib");
  ~AppleEnergyMeter() { stop_.raise(); }

  // Energy since an arbitrary moment; only differences mean anything. It gives nothing once a counter has
  // stood still for too long.
  std::optional<double> joules();
  // The shortest time to measure over, for the steps seen so far to be about 5% of it; at least 2 s.
  Seconds window() const;

 private:
  using Owned = std::shared_ptr<const void>;
  struct Counter {
    double joules = 0;
    Seconds seen_since = 0;
  };

  std::optional<std::map<char, double>> read_parts() const;
  std::optional<double> read();

  bool counts_gpu_;
  SharedLibrary library_;
  Owned subscription_;
  Owned channels_;
  mutable std::mutex mutex_;
  std::map<char, Counter> counters_;
  Seconds longest_standstill_ = 0;
  Wakeup stop_;
  std::future<void> watcher_;
};

}  // namespace nightbench
