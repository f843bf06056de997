// Batches of very short jobs.

#include "coordinator/scheduling/scheduler.h"

namespace nightbench {
namespace {

// Nothing unless the job stands alone, and its point's last trial on that class was very short.
std::optional<Seconds> time_in_batch(const ActiveSweep& sweep, const JobKey& key) {
  const Plan& plan = *sweep.plan;
  const bool stands_alone = is_timed(key.purpose) && plan.process_of(key.point) == 0 &&
                            plan.gpu_count(key.point) == 1 && plan.outside_server(key.point).empty();
  return stands_alone ? sweep.brief_points.duration(key) : std::nullopt;
}

}  // namespace

void Scheduler::add_followers(const AgentId& id, const OpenJob& first, message::Assign& assignment) {
  AgentState& agent = agents_.at(id);
  ActiveSweep& sweep = sweep_of(first);
  const SweepDefinition& definition = sweep.plan->definition();
  if (!agent.takes_batches || agent.leaves_at || definition.pair_on || definition.adapts() ||
      sweep.plan->scores_quality())
    return;
  std::optional<Seconds> needed = time_in_batch(sweep, first.key);
  if (!needed) return;
  const auto fits = [&](const JobQueue::Group& next) {
    const auto more = next.jobs.size() == 1 ? time_in_batch(sweep, next.jobs.front()) : std::nullopt;
    return more && (*needed += *more) <= kLongestBatch;
  };
  // Batches shrink as the sweep nears its end, so that no slot is idle while another has jobs waiting.
  const size_t most = std::min(kMostInBatch - 1, sweep.queue.left(first.key.queue) / (2 * slot_count_));
  const SweepSlot& sweep_slot =
      agent.slots[static_cast<size_t>(assignment.slot)].shares.at(sweep.submission.id).sweep_slot;
  while (assignment.followers.size() < most) {
    const JobQueue::Group group = sweep.queue.take(sweep_slot, fits);
    if (group.jobs.empty()) break;
    OpenJob& job = open_job(sweep, group.jobs.front());
    ++job.record.identity.attempt;
    lease(job, id, assignment.slot);
    assignment.followers.push_back(sweep.job(job.key, job.record.identity));
    assignment.followers.back().time_left = assignment.job.time_left;
  }
  if (!assignment.followers.empty()) assignment.batch_window = kBatchWindow;
}

void Scheduler::recall_batches() {
  for (const auto& [id, agent] : agents_) {
    if (std::ranges::any_of(agent.slots, [](const SlotState& slot) { return !slot.followers.empty(); }))
      actions_.messages.push_back({id, message::Recall{}});
  }
}

void Scheduler::take_back(const AgentId& id, const std::vector<HeldJob>& unstarted) {
  for (const HeldJob& returned : unstarted) {
    const auto found = jobs_.find(returned.id);
    if (found != jobs_.end() && found->second.is_leased_to(id) &&
        found->second.record.identity.attempt == returned.attempt)
      release(found->second);
  }
}

}  // namespace nightbench
