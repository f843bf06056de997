#include "coordinator/scheduling/gpu_choice.h"

#include <algorithm>
#include <compare>

#include "base/ranges.h"

namespace nightbench {
namespace {

// A set is as fast as its slowest link, so that counts first. Less is better.
struct SetCost {
  int slowest = 0;
  int links = 0;
  int busy = 0;

  auto operator<=>(const SetCost&) const = default;
};

int link_rank(const AgentProfile& agent, int one, int other) {
  const auto link = lookup(agent.slots.at(static_cast<size_t>(one)).links,
                           agent.slots.at(static_cast<size_t>(other)).device_name());
  return link ? static_cast<int>(*link) : static_cast<int>(GpuLink::system) + 1;
}

}  // namespace

// From each GPU in turn, a set grows by whichever GPU costs least.
std::vector<int> choose_gpus(const AgentProfile& agent, const std::vector<int>& among, size_t count,
                             const std::function<int(int slot)>& busy, std::optional<int> first) {
  std::vector<int> best;
  SetCost least;
  for (const int seed : first ? std::vector{*first} : among) {
    std::vector<int> chosen = {seed};
    SetCost cost{.busy = busy(seed)};
    const auto cost_with = [&](int slot) {
      SetCost grown{cost.slowest, cost.links, cost.busy + busy(slot)};
      for (const int member : chosen) {
        grown.slowest = std::max(grown.slowest, link_rank(agent, member, slot));
        grown.links += link_rank(agent, member, slot);
      }
      return grown;
    };
    std::vector<int> others = among;
    std::erase(others, seed);
    while (chosen.size() < count && !others.empty()) {
      const auto next = std::ranges::min_element(others, {}, cost_with);
      cost = cost_with(*next);
      chosen.push_back(*next);
      others.erase(next);
    }
    if (!best.empty() && cost >= least) continue;
    best = std::move(chosen);
    least = cost;
  }
  return best;
}

std::vector<int> slots_of_devices(const AgentProfile& agent, const std::vector<int>& slots) {
  std::vector<int> all;
  for (size_t index = 0; index < agent.slots.size() && !slots.empty(); ++index) {
    const auto has_its_device = [&](int slot) {
      return slot >= 0 && slot < std::ssize(agent.slots) &&
             agent.slots[static_cast<size_t>(slot)].device_name() == agent.slots[index].device_name();
    };
    if (std::ranges::any_of(slots, has_its_device)) all.push_back(static_cast<int>(index));
  }
  return all;
}

}  // namespace nightbench
