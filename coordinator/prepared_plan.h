#pragma once

#include <future>
#include <memory>

#include "core/job.h"
#include "sweeps/plan.h"

namespace nightbench {

// Caches the plan of the one sweep that is expected next. Checking a million points takes seconds, so it
// should be done once, and outside the coordinator's loop where possible.
class PreparedPlan {
 public:
  // `plan` is what expanded_plan gives for the submission.
  void keep(const Submission& submission, std::shared_ptr<const Plan> plan, Seconds now);
  // Starts expanding the plan on another thread, unless an earlier plan is still being expanded.
  void prepare(const Submission& submission, Seconds now);
  // Returns plan_of(submission). If the cached plan is this submission's, waits for it and hands it over.
  std::shared_ptr<const Plan> take(const Submission& submission);
  // Drops a plan that has not been taken for ten minutes.
  void forget_if_stale(Seconds now);

 private:
  bool is_busy() const;

  Submission submission_;
  std::future<std::shared_ptr<const Plan>> plan_;
  Seconds since_ = 0;
};

}  // namespace nightbench
