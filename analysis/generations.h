#pragma once

// What a point's single generations say: the cost of a cold start, and of each token's position.

#include <optional>
#include <vector>

#include "analysis/ratio.h"

namespace nightbench {

// The parameters that decide how many plans are compiled.
inline constexpr auto kShapeParameters = spellings("compile", "dynamic", "dynamic_length_multiplier");

struct ColdStart {
  size_t point = 0;
  bool compiled = false;
  std::vector<double> warmups;  // seconds of each generation from cold, as medians over trials
  double steady = 0;            // seconds of a measured one
  // Of the points that differ only in kShapeParameters, the one that compiles least, if that is another.
  std::optional<size_t> baseline{};
  // From this many generations on, it has taken no longer than its baseline. Nothing if that never comes.
  std::optional<size_t> pays_after{};
  std::optional<Verdict>
      verdict{};  // of its steady time against the baseline's, where there are trials enough
};

// Of the points that have warm-ups, and a baseline or are one. Nothing unless some were compiled.
std::vector<ColdStart> cold_starts_of(Sqlite& database, const std::vector<PointSummary>& points);

// Seconds for each new token from the second on: the median over the measured generations. Empty unless the
// gaps make whole generations.
std::vector<double> latency_by_position(const Samples& gaps, const Params& params);

}  // namespace nightbench
