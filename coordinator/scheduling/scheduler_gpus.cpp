// Work on several GPUs.

#include <algorithm>

#include "coordinator/scheduling/gpu_choice.h"
#include "coordinator/scheduling/scheduler.h"

namespace nightbench {

void Scheduler::claim_gpus(AgentState& agent, int index) {
  SlotState& slot = agent.slots[static_cast<size_t>(index)];
  size_t count = 1;
  for (const JobId& id : slot.group)
    count = std::max(count, sweep_of(jobs_.at(id)).plan->gpu_count(jobs_.at(id).key.point));
  slot.claimed.clear();
  slot.gpus.clear();
  slot.waits_since = 0;
  if (count == 1) return;

  const auto busy = [&](int gpu) {
    int taken = 0;
    for (const int other : slots_of_devices(agent.profile, {gpu})) {
      if (other == index) return -1;
      if (agent.slots[static_cast<size_t>(other)].is_active() || is_claimed(agent, other)) ++taken;
    }
    return taken;
  };
  slot.gpus = choose_gpus(agent.profile, agent.profile.gpus_like(static_cast<size_t>(index)), count, busy);
  slot.claimed = slots_of_devices(agent.profile, slot.gpus);
  slot.waits_since = ++turns_;
}

bool Scheduler::is_claimed(const AgentState& agent, int index) {
  return std::ranges::any_of(agent.slots, [&](const SlotState& slot) { return slot.claims(index); });
}

std::optional<int> Scheduler::meet_claim(AgentState& agent, int index) {
  SlotState& slot = agent.slots[static_cast<size_t>(index)];
  for (int at = 0; at < std::ssize(agent.slots); ++at) {
    const SlotState& other = agent.slots[static_cast<size_t>(at)];
    if (at == index || !other.is_active()) continue;
    const bool came_first = other.waits_since < slot.waits_since;
    const auto is_wanted = [&](int claimed) { return slot.claims(claimed); };
    if (slot.claims(at) || (came_first && std::ranges::any_of(other.claimed, is_wanted))) return std::nullopt;
  }
  slot.waits_since = 0;
  const int first = slot.gpus.front();
  if (first == index) return index;
  SlotState& lead = agent.slots[static_cast<size_t>(first)];
  lead.group = std::exchange(slot.group, {});
  lead.claimed = slot.claimed;
  lead.gpus = slot.gpus;
  lead.waits_since = 0;
  return first;
}

bool Scheduler::has_room_for(const AgentState& agent, const HeldJob& held) {
  const int index = held.slot.value_or(kNoSlot);
  if (index < 0 || index >= std::ssize(agent.slots)) return index == kNoSlot;
  std::vector<int> wanted = slots_of_devices(agent.profile, held.gpu_slots);
  wanted.push_back(index);
  return std::ranges::none_of(wanted, [&](int at) {
    const auto runs_there = [&](const SlotState& slot) { return slot.waits_since == 0 && slot.claims(at); };
    return agent.slots[static_cast<size_t>(at)].is_active() || std::ranges::any_of(agent.slots, runs_there);
  });
}

}  // namespace nightbench
