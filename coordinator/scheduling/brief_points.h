#pragma once

#include "coordinator/scheduling/job_queue.h"
#include "core/result.h"

namespace nightbench {

// By the agent's clock.
std::optional<Seconds> recorded_duration(const Result& result);

// The points of one sweep whose latest trial on a hardware class ended ok within a few milliseconds. It takes
// a byte for each point, and is not stored: after a restart it is learnt again.
class BriefPoints {
 public:
  static constexpr int kMostMilliseconds = 20;

  void note(const JobKey& key, const Result& result);
  // How long that trial took, rounded up. Nothing if the point is not known to be brief.
  std::optional<Seconds> duration(const JobKey& key) const;

 private:
  std::map<std::string, std::vector<uint8_t>> milliseconds_;  // by queue and point; 0 if it is not brief
};

}  // namespace nightbench
