#pragma once

#include "base/random.h"
#include "coordinator/goals/gaussian_process.h"
#include "sweeps/plan.h"

namespace nightbench {

// The part of a sweep's grid in which each parameter under the goal's `per` has one value. Its members are
// combinations: see Plan::axes().
class SearchSpace {
 public:
  static constexpr size_t kMostCells = 1000;
  // One for each value of `per`. Throws an input error for more than kMostCells.
  static std::vector<SearchSpace> cells_of(const Plan& plan);

  bool contains(uint64_t combination) const;
  // These are by the axes that have a choice. An axis is ordered if its values are numbers.
  std::vector<bool> is_ordered() const { return mapped(axes_, &SpaceAxis::is_ordered); }
  Coordinates coordinates(uint64_t combination) const;

  uint64_t any(Random& random) const;
  // With one axis moved: mostly by a little, if it is ordered.
  uint64_t nudged(uint64_t combination, Random& random) const;
  // Each has one axis moved: to its nearest values, its ends, and a few others.
  std::vector<uint64_t> neighbours(uint64_t combination, Random& random) const;

 private:
  struct SpaceAxis {
    uint64_t stride = 1;
    size_t size = 1;  // of the sweep's axis
    bool is_ordered = false;
    std::vector<uint32_t> rows{};    // of that axis, which are in the space; in rising order, if it has one
    std::vector<uint32_t> levels{};  // by row: its place in `rows`, or kNoLevel
    std::vector<uint32_t> positions{};  // by level: its coordinate

    size_t level_in(uint64_t combination) const { return levels[combination / stride % size]; }
    uint64_t moved(uint64_t combination, size_t level) const {
      return combination - combination / stride % size * stride + rows[level] * stride;
    }
  };
  static constexpr uint32_t kNoLevel = UINT32_MAX;

  static SpaceAxis axis_of(const Axis& axis, uint64_t stride, std::vector<uint32_t> rows);

  std::vector<SpaceAxis> axes_;
  std::vector<SpaceAxis> fixed_;  // those with one row
};

}  // namespace nightbench
