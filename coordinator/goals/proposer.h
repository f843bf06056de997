#pragma once

#include <functional>

#include "coordinator/goals/surrogate.h"

namespace nightbench {

// Bayesian optimization with constraints: the next trial goes where the expected improvement, times the
// chance that the point runs and meets the limits, is largest. See docs/goals.md#how-a-search-works.
class Proposer {
 public:
  using Test = std::function<bool(uint64_t combination)>;

  // The space and the goal must outlive it.
  Proposer(const SearchSpace& space, const Goal& goal, uint64_t seed)
      : space_(space), goal_(goal), seed_(seed) {}

  // Each answer depends only on the seed and the arguments. `samples` are oldest first, and are only ever
  // added to. Returns nothing if no point that `is_allowed` is left to try.
  std::optional<uint64_t> next(std::span<const Sample> samples, const std::vector<uint64_t>& pending,
                               const Test& is_allowed);
  // The best of the points that were tried and that probably meet the limits, if any. On the last try
  // it keeps further from them, so that the noise of its confirming trials will not refute it.
  std::optional<uint64_t> best(std::span<const Sample> samples, const Test& is_allowed, bool is_last_try);

 private:
  std::optional<uint64_t> far_from(const std::set<uint64_t>& tried, const Test& is_allowed,
                                   Random& random) const;

  const SearchSpace& space_;
  const Goal& goal_;
  uint64_t seed_;
  FittedShapes shapes_;
};

}  // namespace nightbench
