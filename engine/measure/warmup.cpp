#include "engine/measure/warmup.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace nightbench {

WarmupState judge_warmup(std::span<const Seconds> generations) {
  constexpr double kAgreement = 0.05;
  constexpr Seconds kJitter = 50e-6;  // one interrupt; generations of tiny models differ by that for ever
  constexpr size_t kMostRuns = 12;
  constexpr Seconds kMostTime = 60;
  if (generations.size() < 2) return WarmupState::warming;
  const Seconds last = generations.back();
  const Seconds before = generations[generations.size() - 2];
  if (std::abs(last - before) <= kAgreement * std::min(last, before) + kJitter) return WarmupState::steady;
  // The cold run may hold minutes of compiling, which says nothing about how long settling takes.
  const Seconds spent = std::accumulate(generations.begin() + 1, generations.end(), 0.0);
  const bool long_enough = generations.size() >= kMostRuns || (generations.size() >= 3 && spent >= kMostTime);
  return long_enough ? WarmupState::gave_up : WarmupState::warming;
}

bool are_scattered(std::span<const Seconds> generations) {
  constexpr double kWidestRatio = 1.5;
  constexpr Seconds kTimeSlice = 1e-3;
  const auto [fastest, slowest] = std::ranges::minmax(generations);
  return slowest > kWidestRatio * fastest + kTimeSlice;
}

}  // namespace nightbench
