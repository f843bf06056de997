#include "agent/agent_logic.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/ranges.h"

namespace nightbench {
namespace {

HeldJob held_as(const message::Assign& assignment) {
  const Job& job = assignment.job;
  return {job.identity.id, assignment.slot, job.identity.attempt, job.gpu_slots};
}

}  // namespace

AgentLogic::AgentLogic(AgentProfile profile, const std::vector<JobId>& spooled, Seconds now,
                       std::optional<Seconds> ends_at)
    : profile_(std::move(profile)),
      slots_(profile_.slots.size()),
      spoke_at_(now),
      heard_at_(now),
      started_at_(now),
      ends_at_(ends_at) {
  for (const JobId& job : spooled) undelivered_.emplace_back(job, std::nullopt);
}

bool AgentLogic::is_running() const {
  return std::ranges::any_of(slots_, [](const SlotState& slot) { return slot.running.has_value(); });
}

std::vector<HeldJob> AgentLogic::held() const {
  std::vector<HeldJob> jobs;
  for (const SlotState& slot : slots_) {
    if (slot.running && !slot.cancelled) jobs.push_back(*slot.running);
    for (const message::Assign& waiting : slot.waiting) jobs.push_back(held_as(waiting));
    for (const message::Assign& follower : slot.batch.followers) jobs.push_back(held_as(follower));
    for (const JobId& job : slot.batch.withheld) jobs.push_back({job, std::nullopt});
  }
  for (const auto& entry : undelivered_) jobs.push_back({entry.first, std::nullopt});
  return jobs;
}

void AgentLogic::speak(Seconds now, AgentActions& actions) {
  spoke_at_ = now;
  message::Heartbeat beat{held(), condition_, now};
  beat.takes_batches = takes_batches_;
  beat.returned = std::exchange(returned_, {});
  if (ends_at_) {
    beat.time_left = *ends_at_ - now;
    beat.time_limit = *ends_at_ - started_at_;
  }
  actions.send.push_back(welcome_ ? Message(beat) : message::Hello{profile_, beat});
}

AgentActions AgentLogic::say_hello(Seconds now) {
  welcome_ = false;
  for (auto& entry : undelivered_) entry.second.reset();
  // The coordinator starts afresh too, with one job for each slot.
  for (SlotState& slot : slots_) end_batch(slot);
  AgentActions actions;
  speak(now, actions);
  return actions;
}

AgentActions AgentLogic::on_linked(Seconds now) {
  heard_at_ = now;
  return say_hello(now);
}

AgentActions AgentLogic::on_message(const Message& message, Seconds now) {
  heard_at_ = now;
  // One hello answers any number of these.
  if (std::holds_alternative<message::Introduce>(message) && welcome_) return say_hello(now);
  AgentActions actions;
  if (const auto* assignment = std::get_if<message::Assign>(&message)) {
    assign(*assignment, now, actions);
  } else if (const auto* order = std::get_if<message::Abort>(&message)) {
    abort(*order, actions);
    for (size_t slot = 0; slot < slots_.size(); ++slot) start_next(slot, now, actions);
  } else if (std::holds_alternative<message::Recall>(message)) {
    for (SlotState& slot : slots_) slot.batch.recalled = true;
  } else if (const auto* acknowledged = std::get_if<message::Acknowledge>(&message)) {
    if (strike_off(acknowledged->job_id))
      (acknowledged->stored ? actions.forget : actions.keep).push_back(acknowledged->job_id);
    deliver_due(now, actions);
  } else if (const auto* welcome = std::get_if<message::Welcome>(&message)) {
    welcome_ = true;
    needed_ = welcome->needed;
    lease_ = std::clamp(welcome->lease, 1.0, 3600.0);
    deliver_due(now, actions);
  }
  return actions;
}

void AgentLogic::assign(const message::Assign& assignment, Seconds now, AgentActions& actions) {
  const JobId& id = assignment.job.identity.id;
  const auto is_slot = [&](int slot) { return slot >= 0 && slot < std::ssize(slots_); };
  const bool valid = is_slot(assignment.slot) && std::ranges::all_of(assignment.job.gpu_slots, is_slot) &&
                     is_hex(id.text, 16);
  if (!valid || std::ranges::count(held(), id, &HeldJob::id) > 0) return;
  if (condition_.state != AgentCondition::State::ready) {
    if (welcome_) speak(now, actions);  // which hands it back
    return;
  }
  slots_[static_cast<size_t>(assignment.slot)].waiting.push_back(
      {assignment.slot, assignment.job, assignment.partners, {}, assignment.batch_window});
  if (!assignment.followers.empty()) begin_batch(assignment, now);
  if (!returned_.empty() && welcome_) speak(now, actions);
  start_next(static_cast<size_t>(assignment.slot), now, actions);
}

void AgentLogic::begin_batch(const message::Assign& assignment, Seconds now) {
  SlotState& slot = slots_[static_cast<size_t>(assignment.slot)];
  end_batch(slot);
  slot.batch.closes_at = now + assignment.batch_window;
  slot.batch.recalled = false;
  std::set<JobId> known = distinct(held(), &HeldJob::id);
  for (const Job& job : assignment.followers) {
    if (is_hex(job.identity.id.text, 16) && job.gpu_slots.empty() && known.insert(job.identity.id).second)
      slot.batch.followers.push_back(
          {.slot = assignment.slot, .job = job, .batch_window = assignment.batch_window});
  }
  if (slot.running || slot.waiting.size() > 1) end_batch(slot);
}

void AgentLogic::end_batch(SlotState& slot) {
  for (const message::Assign& follower : slot.batch.followers) returned_.push_back(held_as(follower));
  slot.batch.followers.clear();
  if (slot.running) return;
  for (const JobId& job : std::exchange(slot.batch.withheld, {}))
    undelivered_.emplace_back(job, std::nullopt);
}

void AgentLogic::abort(const message::Abort& order, AgentActions& actions) {
  const auto is_meant = [&](const JobId& id, int attempt) {
    return id == order.job_id && attempt <= order.attempt;
  };
  for (size_t index = 0; index < slots_.size(); ++index) {
    SlotState& slot = slots_[index];
    for (std::deque<message::Assign>* queued : {&slot.waiting, &slot.batch.followers}) {
      std::erase_if(*queued, [&](const message::Assign& waiting) {
        return is_meant(waiting.job.identity.id, waiting.job.identity.attempt);
      });
    }
    if (slot.running && is_meant(slot.running->id, slot.running->attempt)) cancel(index, actions);
  }
}

void AgentLogic::cancel(size_t slot, AgentActions& actions) {
  if (slots_.at(slot).running && !std::exchange(slots_[slot].cancelled, true)) actions.cancel.push_back(slot);
}

AgentActions AgentLogic::on_cancel(size_t slot) {
  AgentActions actions;
  cancel(slot, actions);
  return actions;
}

// A job on several GPUs shares none of them, however many slots each has.
bool AgentLogic::would_clash(const HeldJob& one, const HeldJob& other) const {
  if (one.gpu_slots.empty() && other.gpu_slots.empty()) return false;
  const auto devices_of = [&](const HeldJob& job) {
    return mapped(job.gpu_slots.empty() ? std::vector{job.slot.value()} : job.gpu_slots,
                  [&](int slot) { return profile_.slots[static_cast<size_t>(slot)].device_name(); });
  };
  const std::vector<std::string> ours = devices_of(one);
  return std::ranges::find_first_of(ours, devices_of(other)) != ours.end();
}

void AgentLogic::start_next(size_t slot, Seconds now, AgentActions& actions) {
  SlotState& state = slots_[slot];
  if (state.running || state.waiting.empty()) return;
  const Job& job = state.waiting.front().job;
  const HeldJob next = held_as(state.waiting.front());
  if (std::ranges::any_of(
          slots_, [&](const SlotState& other) { return other.running && would_clash(*other.running, next); }))
    return;
  state.running = next;
  state.stop_at = job.time_left ? std::optional(now + *job.time_left) : std::nullopt;
  state.cancelled = false;
  actions.start.push_back(std::move(state.waiting.front()));
  state.waiting.pop_front();
}

bool AgentLogic::strike_off(const JobId& job) {
  return std::erase_if(undelivered_, [&](const auto& entry) { return entry.first == job; }) > 0;
}

void AgentLogic::deliver_due(Seconds now, AgentActions& actions) {
  // The socket's queue is short, and must have room for heartbeats.
  constexpr size_t kMostOnTheWay = 32;
  size_t on_the_way = 0;
  for (auto& [job, sent_at] : undelivered_) {
    if (!welcome_ || ++on_the_way > kMostOnTheWay) return;
    if (sent_at && now < *sent_at + lease_ / 2) continue;
    sent_at = now;
    actions.deliver.push_back(job);
  }
}

AgentActions AgentLogic::on_job_ended(size_t slot, bool spooled, Seconds now, bool ok) {
  SlotState& state = slots_.at(slot);
  Batch& batch = state.batch;
  const std::optional<HeldJob> job = std::exchange(state.running, std::nullopt);
  AgentActions actions;
  if (job && spooled) batch.withheld.push_back(job->id);
  if (spooled && ok && !state.cancelled && state.waiting.empty() && !batch.followers.empty() &&
      !batch.recalled && now <= batch.closes_at) {
    state.waiting.push_back(std::move(batch.followers.front()));
    batch.followers.pop_front();
  } else {
    end_batch(state);
  }
  if ((!spooled || !returned_.empty()) && welcome_) speak(now, actions);
  deliver_due(now, actions);
  for (size_t any = 0; any < slots_.size(); ++any) start_next(any, now, actions);
  return actions;
}

AgentActions AgentLogic::on_tick(Seconds now) {
  AgentActions actions;
  for (size_t slot = 0; slot < slots_.size(); ++slot) {
    if (slots_[slot].stop_at && now >= *slots_[slot].stop_at) cancel(slot, actions);
  }
  // A link that seems up may be dead.
  if (now > heard_at_ + 2 * lease_) {
    heard_at_ = now;
    welcome_ = false;
    actions.reconnect = true;
  } else if (now >= spoke_at_ + heartbeat() || (!returned_.empty() && welcome_)) {
    speak(now, actions);
  }
  return actions;
}

AgentActions AgentLogic::on_condition(const AgentCondition& condition, Seconds now) {
  AgentActions actions;
  // A remark can wait for the next heartbeat.
  if (std::exchange(condition_, condition).state == condition.state) return actions;
  if (condition.state != AgentCondition::State::ready) {
    for (SlotState& slot : slots_) {
      slot.waiting.clear();
      slot.batch.followers.clear();
      end_batch(slot);
    }
  }
  speak(now, actions);
  return actions;
}

}  // namespace nightbench
