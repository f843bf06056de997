// A sweep from its start to its end.

#include "base/units.h"
#include "coordinator/scheduling/scheduler.h"

namespace nightbench {

Actions Scheduler::on_sweep(ActiveSweep sweep, Seconds now) {
  now_ = now;
  const SweepId id = sweep.submission.id;
  ActiveSweep& active = sweeps_.emplace(id, std::move(sweep)).first->second;
  recall_batches();
  take_over(active, std::exchange(active.restored, {}));
  if (!active.is_of_run()) review(active, why_waiting(active));
  return take_actions();
}

Actions Scheduler::on_controls(const SweepId& id, const SweepControls& controls, Seconds now) {
  now_ = now;
  ActiveSweep& sweep = sweeps_.at(id);
  if (std::exchange(sweep.controls, controls).paused) sweep.queue.wait_anew(now);
  recall_batches();
  fill_all_slots();
  return take_actions();
}

Actions Scheduler::on_cancel(const SweepId& id, Seconds now) {
  now_ = now;
  wind_up(sweeps_.at(id), Status::cancelled, "the sweep was cancelled");
  fill_all_slots();
  return take_actions();
}

Actions Scheduler::on_retry(const SweepId& id, const std::vector<JobRecord>& successors, Seconds now) {
  now_ = now;
  sweeps_.at(id).queue.wait_anew(now);
  take_over(sweeps_.at(id), successors);
  return take_actions();
}

// Jobs that the database has, and that have no result.
void Scheduler::take_over(ActiveSweep& sweep, const std::vector<JobRecord>& jobs) {
  for (JobRecord record : jobs) {
    const JobKey key = sweep.key_of(record);
    const JobIdentity derived = sweep.identity(key);
    record.identity.sweep_name = derived.sweep_name;
    record.identity.hardware_class = derived.hardware_class;
    // Its agent may still be running it, and gets a whole lease to say so.
    jobs_[record.identity.id] = {key, record, now_ + lease_};
    for (const AgentId& agent : record.given_to) given_jobs_.emplace(agent, record.identity.id);
    ++sweep.open_jobs;
    sweep.note_opened(key);
    if (record.state == JobRecord::State::released) sweep.released.push_back(record.identity.id);
  }
  for (auto& entry : agents_) add_agent_slots(entry.second, sweep);
  fill_all_slots();
}

void Scheduler::tend(ActiveSweep& sweep) {
  if (is_out_of_time(sweep)) {
    wind_up(sweep, Status::skipped, "the sweep's time was up (--until)");
    return;
  }
  if (!sweep.controls.paused) skip_abandoned(sweep);
  review(sweep, why_waiting(sweep));
}

void Scheduler::skip_abandoned(ActiveSweep& sweep) {
  constexpr size_t kMostAtOnce = 20'000;  // so that one commit does not outlast a lease
  std::vector<JobId> skipped;
  std::erase_if(sweep.released, [&](const JobId& id) {
    const bool abandoned = sweep.queue.is_abandoned(jobs_.at(id).key, now_);
    if (abandoned) skipped.push_back(id);
    return abandoned;
  });
  for (const JobKey& key : sweep.queue.take_abandoned(now_, kMostAtOnce))
    skipped.push_back(open_job(sweep, key).record.identity.id);
  for (const JobKey& key :
       sweep.extra->give_up([&](const JobKey& job) { return sweep.queue.is_abandoned(job, now_); }))
    skipped.push_back(open_job(sweep, key).record.identity.id);
  const std::string waited =
      sweep.is_of_run() ? "" : " (waited " + format_duration(sweep.plan->definition().run_on.wait) + ")";
  for (const JobId& id : skipped)
    close_unrun(jobs_.at(id), Status::skipped, sweep.queue.obstacle(jobs_.at(id).key) + waited);
}

// Ends the sweep now, and with it the jobs that are running.
void Scheduler::wind_up(ActiveSweep& sweep, Status status, const std::string& reason) {
  const auto is_its = [&](const OpenJob& job) { return job.record.identity.sweep_id == sweep.submission.id; };
  for (auto& entry : agents_) {
    for (SlotState& slot : entry.second.slots) {
      if (!slot.group.empty() && is_its(jobs_.at(slot.group.front()))) release_group(slot);
    }
  }
  recall_batches();
  sweep.released.clear();
  for (const JobKey& key : sweep.queue.take_any(kMostUnreached)) open_job(sweep, key);
  sweep.dropped = sweep.queue.left();
  sweep.queue.seal();
  sweep.extra->stop();
  for (const JobId& id : jobs_where(is_its)) {
    OpenJob& job = jobs_.at(id);
    if (job.is_leased())
      actions_.messages.push_back({job.record.agent, message::Abort{id, job.record.identity.attempt}});
    job.record.identity.pair_id = {};
    close_unrun(job, status, reason);
  }
  review(sweep, "");
}

std::string Scheduler::why_waiting(const ActiveSweep& sweep) const {
  const SweepId& id = sweep.submission.id;
  if (sweep.controls.paused) return "";
  if (std::string unattended = sweep.queue.waiting_for(now_); !unattended.empty()) return unattended;
  for (const JobId& job : sweep.released) {
    if (const JobKey& key = jobs_.at(job).key; !sweep.queue.is_attended(key, now_))
      return sweep.queue.obstacle(key);
  }
  const bool has_more = sweep.queue.left() > 0 || sweep.extra->wanted() > 0 || !sweep.released.empty();
  bool running = false;
  std::string behind;
  for (const auto& entry : agents_) {
    const AgentState& agent = entry.second;
    for (const SlotState& slot : agent.slots) {
      if (!slot.shares.contains(id)) continue;
      const ActiveSweep* holder =
          slot.job.empty() ? nullptr : &sweeps_.at(jobs_.at(slot.job).record.identity.sweep_id);
      if (!agent.written.remark.empty() && (holder == &sweep || (holder == nullptr && has_more)))
        return agent.profile.name + ": " + agent.written.remark;
      if (holder == &sweep && !is_timed(jobs_.at(slot.job).key.purpose))
        return agent.profile.name + (jobs_.at(slot.job).key.purpose == JobPurpose::score
                                         ? ": scoring quality"
                                         : ": making the reference for quality");
      running = running || holder == &sweep;
      if (holder == nullptr || holder == &sweep) continue;
      behind = fmt::format("its machines are busy with {}{}", holder->plan->definition().name,
                           holder->priority() > sweep.priority() ? ", which has a higher priority" : "");
    }
  }
  return running || !has_more ? "" : behind;
}

void Scheduler::review(ActiveSweep& sweep, const std::string& waiting) {
  if (const write::Outlook outlook{sweep.submission.id, sweep.total(), waiting}; outlook != sweep.outlook) {
    actions_.writes.emplace_back(sweep.outlook = outlook);
  }
  if (sweep.open_jobs > 0 || sweep.queue.left() > 0 || sweep.extra->wanted() > 0) return;
  actions_.writes.emplace_back(write::Finished{sweep.submission.id, sweep.dropped});
  forget_sweep(sweep.submission.id);
}

void Scheduler::forget_sweep(SweepId id) {
  std::erase_if(jobs_, [&](const auto& entry) {
    const bool is_its = entry.second.record.identity.sweep_id == id;
    if (is_its) unlist(entry.second);
    return is_its;
  });
  for (auto& entry : agents_) {
    for (SlotState& slot : entry.second.slots) slot.shares.erase(id);
    entry.second.streaks.note_end(id);
  }
  sweeps_.erase(id);
}

}  // namespace nightbench
