#include "agent/job/rerun_policy.h"

namespace nightbench {

constexpr int kRunsToRecover = 10;

bool RerunPolicy::should_rerun(const std::string& device, const Result& result, int reruns_left) {
  const std::scoped_lock lock(mutex_);
  std::map<Flag, int>& chronic = chronic_[device];
  for (auto& [flag, free_runs] : chronic) free_runs = result.flags.contains(flag) ? 0 : free_runs + 1;
  std::erase_if(chronic, [](const auto& entry) { return entry.second >= kRunsToRecover; });

  // Sleep can break a job as well as slow it, and is never the way a machine is.
  bool spoilt = result.flags.contains(Flag::slept);
  for (const Flag flag : {Flag::busy, Flag::swapped, Flag::throttled, Flag::on_battery}) {
    if (result.status != Status::ok || !result.flags.contains(flag) || chronic.contains(flag)) continue;
    spoilt = true;
    if (reruns_left <= 0 && !result.discarded.empty()) chronic[flag] = 0;
  }
  return spoilt && reruns_left > 0;
}

}  // namespace nightbench
