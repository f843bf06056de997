#pragma once

namespace nightbench {

// The base of a class that owns a resource, or whose address others hold, and so can be neither copied nor
// moved.
struct Immovable {
  Immovable() = default;
  Immovable(const Immovable&) = delete;
  Immovable& operator=(const Immovable&) = delete;
};

}  // namespace nightbench
