#include "analysis/nearest_base.h"

#include <algorithm>

namespace nightbench {
namespace {

// The values of these aspects, with the others left 0: once for each sweep, if that is among them. None if
// one is not known.
std::vector<Measured::Values> combinations_of(const Measured& point,
                                              const std::array<bool, Measured::aspect_count>& aspects) {
  Measured::Values values{};
  for (size_t aspect = 0; aspect < aspects.size(); ++aspect) {
    if (!aspects[aspect] || aspect == Measured::sweep) continue;
    values[aspect] = point.values[aspect];
    if (values[aspect] == 0) return {};
  }
  if (!aspects[Measured::sweep]) return {values};
  std::vector<Measured::Values> all;
  for (const uint32_t sweep : point.sweeps) all.emplace_back(values)[Measured::sweep] = sweep;
  return all;
}

}  // namespace

bool Measured::shares(const Measured& other, Aspect aspect) const {
  if (aspect != sweep) return values[aspect] != 0 && values[aspect] == other.values[aspect];
  return std::ranges::any_of(other.sweeps,
                             [&](uint32_t one) { return std::ranges::binary_search(sweeps, one); });
}

uint32_t NearestBase::nearest_to(const Measured& candidate) {
  if (members_.size() == 1) return members_.front();
  Aspects shared{};
  uint32_t nearest = newest_sharing(candidate, shared).value();
  for (bool& is_shared : shared) {
    is_shared = true;
    const std::optional<uint32_t> nearer = newest_sharing(candidate, shared);
    is_shared = nearer.has_value();
    nearest = nearer.value_or(nearest);
  }
  return nearest;
}

std::optional<uint32_t> NearestBase::newest_sharing(const Measured& candidate, const Aspects& aspects) {
  const auto newer = [&](uint32_t a, uint32_t b) {
    return (*all_)[a].position > (*all_)[b].position ? a : b;
  };
  const auto [entry, is_new] = newest_.try_emplace(aspects);
  std::map<Measured::Values, uint32_t>& newest = entry->second;
  for (size_t index = 0; is_new && index < members_.size(); ++index) {
    for (const Measured::Values& values : combinations_of((*all_)[members_[index]], aspects)) {
      uint32_t& member = newest.try_emplace(values, members_[index]).first->second;
      member = newer(member, members_[index]);
    }
  }
  std::optional<uint32_t> found;
  for (const Measured::Values& values : combinations_of(candidate, aspects)) {
    if (const auto member = newest.find(values); member != newest.end())
      found = newer(found.value_or(member->second), member->second);
  }
  return found;
}

}  // namespace nightbench
