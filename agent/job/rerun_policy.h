#pragma once

#include <map>
#include <mutex>

#include "core/result.h"

namespace nightbench {

// Decides whether a disturbed run is done again. A flag that outlasts a job's reruns is taken for the way
// this device is, and causes no more of them until it has been absent for a while. Thread-safe.
class RerunPolicy {
 public:
  // Call it once for each run. `reruns_left` is how many more the job may have.
  bool should_rerun(const std::string& device, const Result& result, int reruns_left);

 private:
  std::mutex mutex_;
  std::map<std::string, std::map<Flag, int>>
      chronic_;  // by device: how many runs in a row have been free of it
};

}  // namespace nightbench
