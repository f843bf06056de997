#pragma once

#include <map>
#include <mutex>

#include "core/result.h"

namespace nightbench {

// Decides whether a disturbed run is repeated. A flag (such as `busy`) that persists through a job's reruns
// counts as normal for that device, and causes no reruns until it has been absent for a while. Thread-safe.
class RerunPolicy {
 public:
  // Call it once for each run. `reruns_left` is how many more the job may have.
  bool should_rerun(const std::string& device, const Result& result, int reruns_left);

 private:
  std::mutex mutex_;
  std::map<std::string, std::map<Flag, int>>
      chronic_;  // for each device and persistent flag, how many runs in a row have been free of the flag
};

}  // namespace nightbench
