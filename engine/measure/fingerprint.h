#pragma once

// Chosen logits on fixed tokens: see docs/results.md. They depend on the model and on how it is computed, but
// not on a job's sizes or seed, so they can be compared across devices and precisions. They are the
// backbone's, since the least rounding can send refinement to other experts.

#include "engine/measure/workload.h"

namespace nightbench {

inline constexpr int kFingerprintVersion = 1;

// The model is fed this many seeded tokens: the first kFingerprintPrefill at once, and the rest one by one.
inline constexpr size_t kFingerprintTokens = 12;
inline constexpr size_t kFingerprintPrefill = 8;

// 64 of the last token's logits, evenly spaced.
std::vector<double> fingerprint_of(const std::vector<double>& logits);
std::vector<double> take_fingerprint(LoadedModel& loaded, const Workload& workload);
// By the reference, from the weights exactly as the checkpoint has them. It needs little memory.
std::vector<double> exact_fingerprint(const Workload& workload);

}  // namespace nightbench
