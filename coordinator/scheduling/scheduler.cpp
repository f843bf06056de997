#include "coordinator/scheduling/scheduler.h"

#include <algorithm>

#include "base/ranges.h"
#include "base/units.h"
#include "coordinator/scheduling/gpu_choice.h"
#include "protocol/reported_result.h"

namespace nightbench {

// A report that cannot be read would be sent for ever, so it becomes a result too.
Result Scheduler::read_report(const message::Report& report, const OpenJob& job) {
  try {
    return reported_result(report.record);
  } catch (const Error& error) {
    return result_for(sweep_of(job).job(job.key, job.record.identity), Status::failed,
                      fmt::format("the agent's report is malformed: {}", error.what()));
  }
}

Actions Scheduler::on_hello(const AgentId& id, const message::Hello& hello, Seconds now) {
  now_ = now;
  const std::string& incarnation = hello.profile.incarnation;
  for (const JobId& given : jobs_given_to(id)) {
    // It was only out of reach.
    if (JobRecord& record = jobs_.at(given).record; record.lost_incarnations.erase(incarnation) > 0)
      actions_.writes.emplace_back(record);
  }
  std::vector<JobId> dropped = jobs_leased_to(id);
  std::erase_if(dropped,
                [&](const JobId& job) { return std::ranges::count(hello.beat.held, job, &HeldJob::id) > 0; });
  for (const JobId& one : dropped) {
    OpenJob& job = jobs_.at(one);
    job.record.incarnation == incarnation ? release(job) : on_job_lost(job);
  }
  AgentState& agent = agents_[id];
  const bool frees_work = !dropped.empty() || std::ranges::any_of(agent.slots, [](const SlotState& slot) {
    return !slot.group.empty();
  });
  // A hello starts afresh, so a group that was under way is interrupted. Its slots may have changed too.
  for (SlotState& slot : agent.slots) release_group(slot);
  const FailureStreaks streaks = agent.profile.incarnation == incarnation ? agent.streaks : FailureStreaks();
  slot_count_ = slot_count_ - agent.slots.size() + hello.profile.slots.size();
  agent = {.profile = hello.profile,
           .slots = std::vector<SlotState>(hello.profile.slots.size()),
           .streaks = streaks,
           .delivers_until = now + lease_};
  if (std::ranges::none_of(hello.beat.held, [](const HeldJob& held) { return held.slot.has_value(); }))
    agent.undelivered = distinct(hello.beat.held, &HeldJob::id);
  actions_.writes.emplace_back(write::Agent{id, hello.profile});
  for (auto& entry : sweeps_) add_agent_slots(agent, entry.second);
  hear(id, hello.beat);
  // A whole fleet may say hello at once, and again for as long as it has to wait.
  if (frees_work) offer_freed_work();
  fill_slots(id);
  return take_actions();
}

Actions Scheduler::on_heartbeat(const AgentId& id, const message::Heartbeat& heartbeat, Seconds now) {
  now_ = now;
  // A damaged one never comes.
  if (heartbeat.held.empty()) agents_.at(id).undelivered.clear();
  hear(id, heartbeat);
  return take_actions();
}

Actions Scheduler::on_report(const AgentId& id, const message::Report& report, Seconds now, bool is_stored) {
  agents_.at(id).heard_at = now_ = now;
  agents_.at(id).undelivered.erase(report.job_id);
  const bool awaited = awaits(id, report.job_id);
  actions_.messages.push_back({id, message::Acknowledge{report.job_id, awaited || is_stored}});
  if (awaited) {
    // A Write is large, and slow to move.
    actions_.writes.reserve(4);
    OpenJob& job = jobs_.at(report.job_id);
    ActiveSweep& sweep = sweep_of(job);
    Result result = read_report(report, job);
    // A later attempt may be under way, here too.
    if (job.is_leased() && (job.record.agent != id || job.record.identity.attempt != result.job.attempt))
      actions_.messages.push_back(
          {job.record.agent, message::Abort{report.job_id, job.record.identity.attempt}});
    // That a point is too large or not supported says nothing against an agent, once another has found so
    // too.
    const bool was_timed = is_timed(job.key.purpose);
    const bool is_the_points_own = was_timed &&
                                   (result.status == Status::oom || result.status == Status::unsupported) &&
                                   sweep.first_refusers.emplace(job.key.point, id).first->second != id;
    if (was_timed && !is_the_points_own) agents_.at(id).streaks.note(job.record.identity, result, now);
    write_standing(id);
    if (const SlotState* slot = slot_of(job)) {
      // A batch's reports come together, so the wait for one does not say how long its job took.
      const Seconds waited =
          slot->job == report.job_id && slot->followers.empty() ? now_ - slot->busy_since : 0;
      sweep.note_duration(job.key, std::max(waited, recorded_duration(result).value_or(0)));
    }
    close(job, std::move(result), report.log);
    review(sweep, sweep.outlook.waiting);
    if (!was_timed) fill_all_slots();  // others may have waited for it
  }
  fill_slots(id);
  return take_actions();
}

Actions Scheduler::on_goodbye(const AgentId& id, Seconds now) {
  now_ = now;
  if (knows(id)) drop_agent(id, false);
  offer_freed_work();
  return take_actions();
}

Actions Scheduler::on_tick(Seconds now) {
  now_ = now;
  for (auto next = agents_.begin(); next != agents_.end();) {
    if (const auto& [id, agent] = *next++; now > agent.heard_at + lease_) drop_agent(AgentId(id), true);
  }
  for (const JobId& expired :
       jobs_where([&](const OpenJob& job) { return job.is_leased() && now > job.expires; })) {
    OpenJob& job = jobs_.at(expired);
    knows(job.record.agent) ? release(job) : on_job_lost(job);
  }
  for (const auto& entry : agents_) {
    for (const SlotState& slot : entry.second.slots) {
      for (const auto& [sweep, share] : slot.shares) sweeps_.at(sweep).join(share.sweep_slot, now);
    }
  }
  fill_all_slots();
  for (auto next = sweeps_.begin(); next != sweeps_.end();) tend((next++)->second);  // which may erase it
  return take_actions();
}

bool Scheduler::has_work() const {
  return std::ranges::any_of(sweeps_, [](const auto& entry) { return !entry.second.controls.paused; });
}

std::optional<Job> Scheduler::job_given_to(const AgentId& agent, const JobId& id) const {
  const auto found = jobs_.find(id);
  const auto is_next_in = [&](const SlotState& slot) { return std::ranges::count(slot.group, id) > 0; };
  if (!awaits(agent, id) &&
      (found == jobs_.end() || !knows(agent) || std::ranges::none_of(agents_.at(agent).slots, is_next_in)))
    return std::nullopt;
  const JobIdentity& identity = found->second.record.identity;
  return sweeps_.at(identity.sweep_id).job(found->second.key, identity);
}

std::vector<JobId> Scheduler::jobs_where(const std::function<bool(const OpenJob&)>& holds) const {
  std::vector<JobId> ids;
  for (const auto& [id, job] : jobs_) {
    if (holds(job)) ids.push_back(id);
  }
  return ids;
}

std::vector<JobId> Scheduler::jobs_given_to(const AgentId& agent) const {
  std::vector<JobId> ids;
  for (auto next = given_jobs_.lower_bound({agent, JobId{}});
       next != given_jobs_.end() && next->first == agent; ++next)
    ids.push_back(next->second);
  return ids;
}

std::vector<JobId> Scheduler::jobs_leased_to(const AgentId& agent) const {
  std::vector<JobId> ids = jobs_given_to(agent);
  std::erase_if(ids, [&](const JobId& id) { return !jobs_.at(id).is_leased_to(agent); });
  return ids;
}

void Scheduler::unlist(const OpenJob& job) {
  for (const AgentId& agent : job.record.given_to) given_jobs_.erase({agent, job.record.identity.id});
}

void Scheduler::hear(const AgentId& id, const message::Heartbeat& heartbeat) {
  AgentState& agent = agents_.at(id);
  agent.heard_at = now_;
  agent.leaves_at = heartbeat.time_left ? std::optional(now_ + *heartbeat.time_left) : std::nullopt;
  agent.time_limit = heartbeat.time_limit.value_or(0);
  agent.takes_batches = heartbeat.takes_batches;
  agent.told = {heartbeat.condition.state, shorten(heartbeat.condition.remark, 500)};
  const bool needed =
      std::ranges::any_of(agent.slots, [](const SlotState& slot) { return !slot.shares.empty(); });
  actions_.messages.push_back({id, message::Welcome{lease_, heartbeat.sent_at, wall_, needed}});
  take_back(id, heartbeat.returned);
  reconcile(id, heartbeat.held);
  write_standing(id);
  if (agent.takes_jobs()) return;
  // It will not start what it does not hold, so that need not wait for its lease.
  for (SlotState& slot : agent.slots) {
    release_group(slot);
    std::vector<JobId> given = slot.followers;
    if (!slot.job.empty()) given.push_back(slot.job);
    for (const JobId& job : given) {
      if (std::ranges::count(heartbeat.held, job, &HeldJob::id) == 0) hand_back(jobs_.at(job), agent);
    }
  }
}

// Renews what the agent holds, gives it back a job whose lease ran out if nobody else has that yet, and
// stops it running anything else.
void Scheduler::reconcile(const AgentId& id, const std::vector<HeldJob>& held) {
  AgentState& agent = agents_.at(id);
  for (const HeldJob& holding : held) {
    const auto found = jobs_.find(holding.id);
    OpenJob* job =
        found != jobs_.end() && found->second.record.given_to.contains(id) ? &found->second : nullptr;
    const bool own = job != nullptr && job->is_leased_to(id);
    if (own && (slot_of(*job) != nullptr || job->record.slot == kNoSlot)) {
      job->expires = now_ + lease_;
      continue;
    }
    const int slot = holding.slot.value_or(kNoSlot);
    if (job != nullptr && (own || (!job->is_leased() && !is_in_a_group(*job))) &&
        has_room_for(agent, holding)) {
      std::erase(sweep_of(*job).released, holding.id);
      lease(*job, id, slot);
      if (slot == kNoSlot) continue;
      SlotState& taken = agent.slots[static_cast<size_t>(slot)];
      taken.claimed = slots_of_devices(agent.profile, holding.gpu_slots);
      taken.waits_since = 0;
    } else if (holding.slot) {
      actions_.messages.push_back({id, message::Abort{holding.id, holding.attempt}});
    }
  }
}

void Scheduler::write_standing(const AgentId& id) {
  AgentState& agent = agents_.at(id);
  // The agent of a `run` is all that its sweep has.
  const auto aside =
      agent.takes_jobs() && agent.profile.only_sweep.empty() ? agent.streaks.reason() : std::nullopt;
  const AgentCondition condition =
      aside ? AgentCondition{AgentCondition::State::set_aside, *aside} : agent.told;
  if (std::exchange(agent.written, condition) != condition)
    actions_.writes.emplace_back(write::Standing{id, agent.profile.name, condition});
}

void Scheduler::drop_agent(const AgentId& id, bool vanished) {
  for (const JobId& held : jobs_leased_to(id))
    vanished ? on_job_lost(jobs_.at(held)) : hand_back(jobs_.at(held), agents_.at(id));
  for (SlotState& slot : agents_.at(id).slots) release_group(slot);
  slot_count_ -= agents_.at(id).slots.size();
  const AgentProfile profile = agents_.extract(id).mapped().profile;
  actions_.writes.emplace_back(write::AgentGone{id, profile.name});
  // The sweep of a `run` waits in the database, with no time limit, until the user runs it again.
  if (has(profile.only_sweep) && sweeps_.at(profile.only_sweep).is_of_run()) forget_sweep(profile.only_sweep);
}

// Null unless a slot of a known agent is busy with the job, or has it as a follower.
Scheduler::SlotState* Scheduler::slot_of(const OpenJob& job) {
  const auto agent = agents_.find(job.record.agent);
  if (agent == agents_.end()) return nullptr;
  const JobId& id = job.record.identity.id;
  const auto slot = std::ranges::find_if(agent->second.slots, [&](const SlotState& one) {
    return one.job == id || std::ranges::count(one.followers, id) > 0;
  });
  return slot == agent->second.slots.end() ? nullptr : &*slot;
}

// A job that was put back, and that now waits on some slot for its turn or for its GPUs.
bool Scheduler::is_in_a_group(const OpenJob& job) const {
  return std::ranges::any_of(agents_, [&](const auto& agent) {
    return std::ranges::any_of(agent.second.slots, [&](const SlotState& slot) {
      return std::ranges::count(slot.group, job.record.identity.id) > 0;
    });
  });
}

void Scheduler::vacate(const OpenJob& job) {
  SlotState* slot = slot_of(job);
  if (slot == nullptr || std::erase(slot->followers, job.record.identity.id) > 0) return;
  slot->job = {};
  const auto charge = [&](SlotState& charged) {
    if (const auto share = charged.shares.find(job.record.identity.sweep_id); share != charged.shares.end())
      share->second.used += now_ - slot->busy_since;
  };
  if (slot->claimed.empty()) charge(*slot);
  for (const int index : slot->claimed)
    charge(agents_.at(job.record.agent).slots[static_cast<size_t>(index)]);
  if (slot->followers.empty()) return;
  slot->job = slot->followers.front();
  slot->followers.erase(slot->followers.begin());
  slot->busy_since = now_;
}

void Scheduler::lease(OpenJob& job, const AgentId& agent, int slot) {
  job.record.state = JobRecord::State::leased;
  job.record.agent = agent;
  job.record.incarnation = agents_.at(agent).profile.incarnation;
  job.record.slot = slot;
  job.expires = now_ + lease_;
  job.record.given_to.insert(agent);
  given_jobs_.emplace(agent, job.record.identity.id);
  actions_.writes.emplace_back(job.record);
  if (slot == kNoSlot) return;
  SlotState& taken = agents_.at(agent).slots[static_cast<size_t>(slot)];
  if (!taken.job.empty()) return taken.followers.push_back(job.record.identity.id);
  taken.job = job.record.identity.id;
  taken.busy_since = now_;
}

// The job, and what is left of its group, go back unpaired.
void Scheduler::release(OpenJob& job) {
  job.record.identity.pair_id = {};
  sweep_of(job).released.push_back(job.record.identity.id);
  if (std::exchange(job.record.state, JobRecord::State::released) != JobRecord::State::leased) return;
  actions_.writes.emplace_back(job.record);
  if (SlotState* slot = slot_of(job)) release_group(*slot);
  vacate(job);
}

// Its agent has stopped it, and is leaving.
void Scheduler::hand_back(OpenJob& job, const AgentState& agent) {
  const SlotState* slot = slot_of(job);
  const Seconds ran = slot != nullptr && agent.leaves_at ? now_ - slot->busy_since : 0;
  if (ran > sweep_of(job).time_needed(job.key)) sweep_of(job).note_duration(job.key, ran);
  release(job);
  if (ran > kNearlyAllTime * agent.time_limit && ++job.limits_outlasted == 2)
    close_unrun(job, Status::timeout,
                fmt::format("it twice outlasted the whole --time-limit of an agent, which left it {}",
                            format_duration(ran)));
}

void Scheduler::release_group(SlotState& slot) {
  for (const JobId& waiting : std::exchange(slot.group, {})) release(jobs_.at(waiting));
}

// Its agent has gone without a word, perhaps because of it.
void Scheduler::on_job_lost(OpenJob& job) {
  // Of a batch, it is not known which job was running. None is blamed, and each runs alone next.
  std::vector<JobId> batch = jobs_leased_to(job.record.agent);
  std::erase_if(batch, [&](const JobId& id) { return jobs_.at(id).record.slot != job.record.slot; });
  if (batch.size() > 1) {
    for (const JobId& id : batch) jobs_.at(id).record.slot = kNoSlot;
  }
  if (job.record.slot != kNoSlot) job.record.lost_incarnations.insert(job.record.incarnation);
  release(job);
  if (job.record.lost_incarnations.size() >= kMostAgentsLost) {
    close_unrun(
        job, Status::failed,
        fmt::format(
            "its agent died or fell silent while running it, {} times; it may exhaust or crash the machine",
            kMostAgentsLost));
  }
}

void Scheduler::close(OpenJob& job, Result result, std::string log) {
  const JobId id = job.record.identity.id;
  ActiveSweep& sweep = sweep_of(job);
  vacate(job);
  if (!job.is_leased() && !sweep.released.empty()) std::erase(sweep.released, id);
  // The result of an earlier attempt may arrive while the job waits in a group.
  if (!job.is_leased() && !job.record.given_to.empty()) {
    for (auto& entry : agents_) {
      for (SlotState& slot : entry.second.slots) std::erase(slot.group, id);
    }
  }
  --sweep.open_jobs;
  job.record.state = JobRecord::State::done;
  actions_.writes.emplace_back(job.record);
  if (is_timed(job.key.purpose)) {
    JobIdentity identity = job.record.identity;
    identity.attempt = result.job.attempt;
    identify(result, identity);
    result.supersedes = job.record.supersedes;
    sweep.note_result(job.key, result);
    actions_.writes.emplace_back(write::Outcome{std::move(result), std::move(log)});
  } else {
    actions_.writes.emplace_back(sweep.scores.ended(job.key, job.record, result, std::move(log)));
  }
  unlist(job);
  jobs_.erase(id);
}

void Scheduler::close_unrun(OpenJob& job, Status status, const std::string& reason) {
  close(job, result_for(sweep_of(job).job(job.key, job.record.identity), status, reason), "");
}

}  // namespace nightbench
