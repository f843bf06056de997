#pragma once

#include <compare>
#include <string>

namespace nightbench {

// A typed id: `Kind` is only a tag, so that the compiler refuses a JobId where a SweepId is wanted.
template <class Kind>
struct Id {
  std::string text;

  bool empty() const { return text.empty(); }
  auto operator<=>(const Id&) const = default;
};

}  // namespace nightbench
