#pragma once

#include <cstddef>
#include <vector>

namespace nightbench {

struct ChangePoint {
  size_t step = 0;  // the index of the first step at the new level
  double before = 0;
  double after = 0;  // the levels on either side
};

// Finds where a sequence of steps, such as commits, moved to a new level by more than the fraction `margin`,
// and stayed there. Each step holds the values of one or more trials. A lone outlying step or a slow drift is
// not a change. See docs/comparing.md#history.
std::vector<ChangePoint> find_change_points(const std::vector<std::vector<double>>& steps, double margin);

}  // namespace nightbench
