#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <set>
#include <vector>

namespace nightbench {

// A vector of what `make`, a function or a pointer to a member, gives for each item.
auto mapped(const auto& items, const auto& make) {
  std::vector<std::decay_t<decltype(std::invoke(make, *std::begin(items)))>> made;
  for (const auto& item : items) made.push_back(std::invoke(make, item));
  return made;
}

// Like mapped(), but returns a set.
auto distinct(const auto& items, const auto& make) {
  const auto made = mapped(items, make);
  return std::set(made.begin(), made.end());
}

auto keys_of(const auto& map) {
  return mapped(map, [](const auto& entry) { return entry.first; });
}

// A copy of the map's value for `key`, or nothing.
auto lookup(const auto& map, const auto& key) {
  const auto found = map.find(key);
  return found == map.end() ? std::nullopt : std::optional(found->second);
}

// The first item for which `part` gives `value`, or null.
auto find_by(const auto& items, const auto& value, const auto& part) {
  const auto found = std::ranges::find(items, value, part);
  return found == items.end() ? nullptr : &*found;
}

}  // namespace nightbench
