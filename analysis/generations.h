#pragma once

// Analyses of individual generations: the cost of a cold start, and the latency at each token position.

#include <optional>
#include <vector>

#include "analysis/ratio.h"

namespace nightbench {

// The parameters that decide how many plans are compiled. See docs/engines.md#compiled-plans.
inline constexpr auto kShapeParameters = spellings("compile", "dynamic", "dynamic_length_multiplier");

struct ColdStart {
  size_t point = 0;
  bool compiled = false;
  std::vector<double> warmups;  // seconds of each generation from cold, as medians over trials
  double steady = 0;            // seconds of a measured generation
  // The point that compiles least among those that differ only in kShapeParameters, unless it is this one.
  std::optional<size_t> baseline{};
  // From this many generations on, the total time is no more than the baseline's. Empty if it never pays.
  std::optional<size_t> pays_after{};
  std::optional<Verdict> verdict{};  // `steady` against the baseline's
};

// Returns the cold starts of points that have warm-ups and either have a baseline or are one. Empty unless
// some point was compiled.
std::vector<ColdStart> cold_starts_of(Sqlite& database, const std::vector<PointSummary>& points);

// Returns the latency of each new token from the second on, in seconds, as a median over the measured
// generations. Empty unless `gaps`, the inter-token times, divide into whole generations.
std::vector<double> latency_by_position(const Samples& gaps, const Params& params);

}  // namespace nightbench
