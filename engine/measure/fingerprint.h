#pragma once

// A fingerprint is a sample of the logits for fixed tokens: see docs/results.md. It depends on the model and
// how it is computed, but not on a job's sizes or seed, so it can be compared across devices and precisions.
// It is taken without refinement, where the smallest rounding error can select other experts.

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
