// Which job a free slot gets.

#include <algorithm>

#include "base/digest.h"
#include "base/random.h"
#include "coordinator/scheduling/gpu_choice.h"
#include "coordinator/scheduling/scheduler.h"

namespace nightbench {

void Scheduler::add_agent_slots(AgentState& agent, ActiveSweep& sweep) {
  for (size_t index = 0; index < agent.slots.size(); ++index) {
    const auto sweep_slot = sweep.sweep_slot(agent.profile, index);
    if (!sweep_slot) continue;
    // A newcomer starts level with its equals: it neither owes nor is owed for the time before it came.
    std::optional<Seconds> level;
    for (const auto& [other, share] : agent.slots[index].shares) {
      if (sweeps_.at(other).priority() == sweep.priority())
        level = std::min(level.value_or(share.used), share.used);
    }
    agent.slots[index].shares.emplace(sweep.submission.id, Share{*sweep_slot, level.value_or(0)});
    if (sweep.join(*sweep_slot, now_))
      actions_.writes.emplace_back(write::Joined{sweep.submission.id, *sweep_slot});
    adopt_retries(sweep, *sweep_slot);
  }
}

// Retries of what nobody could take go to the first class that can, which must not get a trial twice.
void Scheduler::adopt_retries(ActiveSweep& sweep, const SweepSlot& sweep_slot) {
  for (const JobId& id : std::deque(sweep.released)) {
    OpenJob& job = jobs_.at(id);
    if (!JobQueue::is_stand_in(job.key.queue) || !sweep.queue.could_adopt(sweep_slot, job.key)) continue;
    if (sweep.queue.claim({sweep_slot.hardware_class.text, job.key.point, job.key.trial})) {
      job.record.queue = job.key.queue = sweep_slot.hardware_class.text;
      job.record.identity.hardware_class = sweep_slot.hardware_class;
      sweep.note_opened(job.key);
    } else {
      close_unrun(
          job, Status::skipped,
          fmt::format("class {} has a job of its own for this trial", sweep_slot.hardware_class.text));
    }
  }
}

void Scheduler::fill_all_slots() {
  for (const auto& entry : agents_) fill_slots(entry.first);
}

void Scheduler::offer_freed_work() {
  constexpr size_t kMostAgentsAtOnce = 100;
  if (agents_.size() <= kMostAgentsAtOnce) fill_all_slots();
}

void Scheduler::fill_slots(const AgentId& id) {
  AgentState& agent = agents_.at(id);
  if (!agent.undelivered.empty() && now_ < agent.delivers_until) return;
  // A claim that is met moves to another slot, which may free one that the loop has passed.
  for (bool again = agent.takes_jobs(); std::exchange(again, false);) {
    for (int index = 0; index < std::ssize(agent.slots); ++index) {
      SlotState& slot = agent.slots[static_cast<size_t>(index)];
      if (!slot.job.empty()) continue;
      const bool is_free = slot.group.empty();
      if (is_free && is_claimed(agent, index)) continue;
      if (is_free) {
        choose_work(agent, slot);
        claim_gpus(agent, index);
      }
      if (slot.group.empty()) continue;
      if (slot.waits_since == 0) {
        start_job(id, index, is_free);
      } else if (const auto lead = meet_claim(agent, index)) {
        start_job(id, *lead, true);
        again = true;
      }
    }
  }
}

void Scheduler::start_job(const AgentId& id, int index, bool starts_group) {
  AgentState& agent = agents_.at(id);
  SlotState& slot = agent.slots[static_cast<size_t>(index)];
  OpenJob& job = jobs_.at(slot.group.front());
  slot.group.pop_front();
  // A job that was put back or retried runs alone, so that it is blamed only for its own faults.
  const bool may_lead_batch =
      starts_group && slot.group.empty() && job.record.given_to.empty() && job.record.supersedes.empty();
  ++job.record.identity.attempt;
  lease(job, id, index);

  const ActiveSweep& sweep = sweep_of(job);
  message::Assign assignment{index, sweep.job(job.key, job.record.identity)};
  if (const size_t count = sweep.plan->gpu_count(job.key.point); count > 1)
    assignment.job.gpu_slots = choose_gpus(agent.profile, slot.gpus, count, [](int) { return 0; }, index);
  assignment.job.pair_goes_on = !slot.group.empty();
  assignment.job.process_goes_on = !slot.group.empty() && share_process(job, jobs_.at(slot.group.front()));
  if (starts_group) assignment.partners = partners_to_prepare(slot, assignment.job);
  if (sweep.controls.until) assignment.job.time_left = *sweep.controls.until - wall_;
  if (may_lead_batch) add_followers(id, job, assignment);
  actions_.messages.push_back({id, std::move(assignment)});
}

// Those that have a commit to build, or other weights to fetch.
std::vector<Job> Scheduler::partners_to_prepare(const SlotState& slot, const Job& first) {
  constexpr size_t kMostPartners = 256;
  std::vector<Job> partners;
  for (const JobId& id : slot.group) {
    if (partners.size() == kMostPartners || (!first.source && !first.model)) break;
    const OpenJob& open = jobs_.at(id);
    Job job = sweep_of(open).job(open.key, open.record.identity);
    if (job.source ||
        (job.model && first.model && param(job.params, "model") != param(first.params, "model")))
      partners.push_back(std::move(job));
  }
  return partners;
}

// The highest priority first; among equals, the one that has had least of this slot's time.
void Scheduler::choose_work(const AgentState& agent, SlotState& slot) {
  const auto has_suspect = [&](const SlotState& other) {
    return !other.job.empty() && jobs_.at(other.job).is_suspect();
  };
  if (std::ranges::any_of(agent.slots, has_suspect)) return;
  std::vector<std::pair<ActiveSweep*, Share*>> candidates;
  for (auto& [id, share] : slot.shares) candidates.emplace_back(&sweeps_.at(id), &share);
  std::ranges::stable_sort(candidates, {}, [](const auto& candidate) {
    return std::tuple(-candidate.first->priority(), candidate.second->used, candidate.first->last_turn);
  });
  for (const auto& [sweep, share] : candidates) {
    const SweepId& id = sweep->submission.id;
    if (sweep->controls.paused || is_out_of_time(*sweep)) continue;
    if (agent.streaks.bars(id, now_) && has_substitute(agent, id, share->sweep_slot)) continue;
    if (!take_work(*sweep, agent, share->sweep_slot, slot)) continue;
    sweep->last_turn = ++turns_;
    // Those that were passed over save up nothing for later.
    for (const auto& [other, its] : candidates) {
      if (other->priority() == sweep->priority()) its->used = std::max(its->used, share->used);
    }
    return;
  }
}

bool Scheduler::has_time_for(const AgentState& agent, Seconds needed) const {
  return !agent.leaves_at || *agent.leaves_at - now_ >= std::min(needed, kNearlyAllTime * agent.time_limit);
}

// Without one, holding work back from a failing agent would only leave the sweep hanging.
bool Scheduler::has_substitute(const AgentState& agent, const SweepId& sweep,
                               const SweepSlot& sweep_slot) const {
  const auto serves_as_well = [&](const SlotState& slot) {
    const auto share = slot.shares.find(sweep);
    if (share == slot.shares.end()) return false;
    const SweepSlot& other = share->second.sweep_slot;
    return other.hardware_class == sweep_slot.hardware_class && other.gpus >= sweep_slot.gpus &&
           (other.slot.best || !sweep_slot.slot.best) &&
           (other.allows_commands || !sweep_slot.allows_commands);
  };
  return std::ranges::any_of(agents_, [&](const auto& entry) {
    const AgentState& other = entry.second;
    return &other != &agent && other.takes_jobs() && !other.streaks.bars(sweep, now_) &&
           std::ranges::any_of(other.slots, serves_as_well);
  });
}

bool Scheduler::take_work(ActiveSweep& sweep, const AgentState& agent, const SweepSlot& sweep_slot,
                          SlotState& slot) {
  const JobTest suits = [&](const JobKey& key) {
    sweep.queue.grow();
    return sweep.queue.fits(sweep_slot, key) && has_time_for(agent, sweep.time_needed(key)) &&
           is_server_free(sweep, key);
  };
  // A timed job that lacks its quality score stays where it is, and the slot scores it if no other slot is.
  size_t unscored = 0;
  std::optional<JobKey> scoring;
  const auto is_scored = [&](const JobKey& key) {
    const ScoreBook::Need need = sweep.scores.need(key, now_);
    if (!need.is_ready) ++unscored;
    if (!scoring) scoring = need.job;
    return need.is_ready;
  };
  const auto again = std::ranges::find_if(sweep.released, [&](const JobId& id) {
    const OpenJob& job = jobs_.at(id);
    const auto is_ready = [&](const JobId& other) {
      return !runs_with(job, jobs_.at(other)) || is_scored(jobs_.at(other).key);
    };
    return suits(job.key) && is_scored(job.key) &&
           (!sweep.plan->scores_quality() || std::ranges::all_of(sweep.released, is_ready));
  });
  if (again != sweep.released.end()) {
    if (jobs_.at(*again).is_suspect() && std::ranges::any_of(agent.slots, &SlotState::is_active)) return true;
    slot.group.push_back(*again);
    sweep.released.erase(again);
    take_partners(sweep, agent, slot);
    return true;
  }
  JobQueue::Group group = sweep.queue.take(sweep_slot, [&](const JobQueue::Group& next) {
    Seconds needed = 0;
    for (const JobKey& key : next.jobs) needed += sweep.time_needed(key);
    return has_time_for(agent, needed) && std::ranges::all_of(next.jobs, [&](const JobKey& key) {
             return is_server_free(sweep, key) && is_scored(key);
           });
  });
  constexpr size_t kMostHeldBack = 8;
  if (group.jobs.empty() && !scoring && unscored < kMostHeldBack && sweep.extra->wanted() > 0) {
    const auto until = sweep.controls.until;
    group = {sweep.extra->next({sweep_slot, suits, sweep.queue.left(sweep_slot.hardware_class.text) == 0,
                                until ? std::optional(*until - wall_) : std::nullopt}),
             true};
    if (!std::ranges::all_of(group.jobs, is_scored)) {
      for (const JobKey& key : std::exchange(group.jobs, {}))
        sweep.released.push_back(open_job(sweep, key).record.identity.id);
    }
  }
  if (group.jobs.empty() && unscored > 0) {
    if (!scoring) scoring = sweep.scores.other_job(sweep_slot, suits, now_);
    if (scoring) group.jobs = {*scoring};
  }
  for (const JobKey& key : group.jobs) slot.group.push_back(open_job(sweep, key).record.identity.id);
  order_by_process(slot.group);
  if (group.whole) name_pairs(slot.group);
  return !group.jobs.empty();
}

// Two jobs that loaded one server at once would each measure the other.
bool Scheduler::is_server_free(const ActiveSweep& sweep, const JobKey& key) const {
  const std::string& server = sweep.plan->outside_server(key.point);
  if (server.empty()) return true;
  const auto loads_it = [&](const JobId& id) {
    if (id.empty()) return false;
    const OpenJob& job = jobs_.at(id);
    return sweeps_.at(job.record.identity.sweep_id).plan->outside_server(job.key.point) == server;
  };
  const auto slot_loads_it = [&](const SlotState& slot) { return std::ranges::any_of(slot.group, loads_it); };
  return std::ranges::none_of(
             jobs_, [&](const auto& job) { return job.second.is_leased() && loads_it(job.first); }) &&
         std::ranges::none_of(agents_, [&](const auto& agent) {
           return std::ranges::any_of(agent.second.slots, slot_loads_it);
         });
}

bool Scheduler::share_process(const OpenJob& one, const OpenJob& other) {
  const Plan& plan = *sweep_of(one).plan;
  const auto process_of = [&](const JobKey& key) {
    return std::tuple(plan.process_of(key.point), key.trial, std::string_view(key.queue));
  };
  return plan.process_of(one.key.point) != 0 && is_timed(one.key.purpose) &&
         process_of(one.key) == process_of(other.key);
}

// Retries that come from one group, and have not started yet, make pairs again.
bool Scheduler::pairs_again(const OpenJob& job) {
  return sweep_of(job).plan->definition().pair_on && !job.record.supersedes.empty() &&
         job.record.given_to.empty();
}

// Of two jobs that were put back. Those that do not pair again still share their process.
bool Scheduler::runs_with(const OpenJob& first, const OpenJob& other) {
  if (!pairs_again(first)) return share_process(first, other) && !other.is_suspect();
  const auto group_of = [&](const JobKey& key) {
    return std::tuple(sweep_of(first).plan->group_of(key.point), key.trial, std::string_view(key.queue));
  };
  return pairs_again(other) && group_of(other.key) == group_of(first.key);
}

void Scheduler::take_partners(ActiveSweep& sweep, const AgentState& agent, SlotState& slot) {
  const OpenJob& first = jobs_.at(slot.group.front());
  const bool is_pair = pairs_again(first);
  if (!is_pair && sweep.plan->process_of(first.key.point) == 0) return;
  Seconds needed = sweep.time_needed(first.key);
  std::erase_if(sweep.released, [&](const JobId& id) {
    const OpenJob& job = jobs_.at(id);
    const bool joins =
        runs_with(first, job) && (is_pair || has_time_for(agent, needed += sweep.time_needed(job.key)));
    if (joins) slot.group.push_back(id);
    return joins;
  });
  order_by_process(slot.group);
  if (is_pair) name_pairs(slot.group);
}

// Moves each job up to the first one that has its process. Otherwise the group keeps its seeded order.
void Scheduler::order_by_process(std::deque<JobId>& group) {
  if (group.size() < 3) return;
  std::map<uint32_t, size_t> starts;  // by process
  std::map<JobId, size_t> places;
  for (const JobId& id : group) {
    const uint32_t process = sweep_of(jobs_.at(id)).plan->process_of(jobs_.at(id).key.point);
    places.emplace(id, process == 0 ? places.size() : starts.emplace(process, places.size()).first->second);
  }
  std::ranges::stable_sort(group, {}, [&](const JobId& id) { return places.at(id); });
}

void Scheduler::name_pairs(const std::deque<JobId>& group) {
  if (group.size() < 2) return;
  std::map<size_t, std::vector<JobId>> pairs;
  for (const JobId& id : group)
    pairs[sweep_of(jobs_.at(id)).plan->pair_of(jobs_.at(id).key.point)].push_back(id);
  for (const auto& [number, members] : pairs) {
    if (members.size() < 2) continue;
    for (const JobId& id : members)
      jobs_.at(id).record.identity.pair_id = {short_hash("pair " + members.front().text)};
  }
}

Scheduler::OpenJob& Scheduler::open_job(ActiveSweep& sweep, const JobKey& key) {
  const JobIdentity identity = sweep.identity(key);
  ++sweep.open_jobs;
  sweep.note_opened(key);
  return jobs_[identity.id] = {key,
                               {.identity = identity,
                                .queue = key.queue,
                                .state = JobRecord::State::released,
                                .slot = kNoSlot,
                                .purpose = key.purpose,
                                .combination = key.combination},
                               0};
}

}  // namespace nightbench
