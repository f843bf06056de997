#pragma once

#include "analysis/summary.h"

namespace nightbench {

// The trade-off between two metrics, among points that can be compared: they have one hardware class, and for
// a metric of quality one reference. Both lists hold positions in the points.
struct Frontier {
  std::vector<size_t>
      best;  // no other median is as good in both metrics and better in one; best in the first metric first
  std::vector<size_t> beaten;
};

// Leaves out points that lack a metric or that often fail. `better` is for a metric with no direction of its
// own.
std::vector<Frontier> frontiers_of(const Points& points, const std::string& first, const std::string& second,
                                   std::optional<Better> better = {});

}  // namespace nightbench
