#include "coordinator/prepared_plan.h"

#include "coordinator/scheduling/active_sweep.h"

namespace nightbench {

bool PreparedPlan::is_busy() const {
  return plan_.valid() && plan_.wait_for(std::chrono::seconds(0)) != std::future_status::ready;
}

void PreparedPlan::keep(const Submission& submission, std::shared_ptr<const Plan> plan, Seconds now) {
  if (is_busy()) return;
  std::promise<std::shared_ptr<const Plan>> made;
  made.set_value(std::move(plan));
  submission_ = submission;
  plan_ = made.get_future();
  since_ = now;
}

void PreparedPlan::prepare(const Submission& submission, Seconds now) {
  if (is_busy()) return;
  submission_ = submission;
  plan_ = std::async(std::launch::async, expanded_plan, submission);
  since_ = now;
}

std::shared_ptr<const Plan> PreparedPlan::take(const Submission& submission) {
  const auto source = [](const Submission& of) { return std::tie(of.text, of.file, of.sets, of.ranges); };
  if (!plan_.valid() || source(submission) != source(submission_)) return plan_of(submission);
  std::shared_ptr<const Plan> plan = std::exchange(plan_, {}).get();
  check_pins(*plan, submission);
  return plan;
}

void PreparedPlan::forget_if_stale(Seconds now) {
  constexpr Seconds kLongestKept = 600;  // its submitter may have models to hash and upload
  if (now > since_ + kLongestKept && !is_busy()) plan_ = {};
}

}  // namespace nightbench
