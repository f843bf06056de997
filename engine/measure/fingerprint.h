#pragma once

// A fingerprint is a sample of the logits for fixed tokens: see docs/results.md. It does not depend on a
// job's sizes or seed, so it can be compared across devices and precisions. Refinement is switched off for it
// (docs/engines.md#adaptive-compute), since the smallest rounding error there can select different experts.

#include "engine/measure/workload.h"

namespace nightbench {

inline constexpr int kFingerprintVersion = 1;

// The model is fed this many seeded tokens: the first kFingerprintPrefill at once, and the rest one by one.
inline constexpr size_t kFingerprintTokens = 12;
inline constexpr size_t kFingerprintPrefill = 8;

// 64 of the last token's logits, evenly spaced.
std::vector<double> fingerprint_of(const std::vector<double>& logits);
std::vector<double> take_fingerprint(LoadedModel& loaded, const Workload& workload);
// Takes the fingerprint with the reference implementation, from unconverted weights. It needs little memory.
std::vector<double> exact_fingerprint(const Workload& workload);

}  // namespace nightbench
