#pragma once

#include <cstddef>
#include <vector>

namespace nightbench {

struct ChangePoint {
  size_t step = 0;  // the index of the first step at the new level
  double before = 0;
  double after = 0;  // the levels on either side
};

// Where a series moved to a new level, by more than `margin` as a ratio, and stayed there. Each step has one
// or more trials. A lone odd step and a slow drift are no change. See docs/comparing.md.
std::vector<ChangePoint> find_change_points(const std::vector<std::vector<double>>& steps, double margin);

}  // namespace nightbench
