#pragma once

#include <compare>
#include <string>

namespace nightbench {

// Text that names one kind of thing, and cannot be mixed up with another kind.
template <class Kind>
struct Id {
  std::string text;

  bool empty() const { return text.empty(); }
  auto operator<=>(const Id&) const = default;
};

}  // namespace nightbench
