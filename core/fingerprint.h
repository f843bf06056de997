#pragma once

// When two fingerprints, which are samples of a model's logits, count as the same. See docs/audits.md.

#include <optional>
#include <span>

#include "core/parameters.h"

namespace nightbench {

// Audit verdicts cite this version, so raise it whenever a tolerance changes.
inline constexpr int kToleranceVersion = 2;

// Returns the relative error allowed between two correct runs of one model at this precision. An unknown
// precision gets fp32's tolerance, and a model with any quantized weights int8's.
double fingerprint_tolerance(std::optional<Precision> precision, bool is_quantized = false);

// |actual - expected| / |expected|, in the Euclidean norm. The two must have the same length.
double relative_error(std::span<const double> actual, std::span<const double> expected);

// A symmetric distance: the larger of relative_error(a, b) and relative_error(b, a).
double fingerprint_distance(std::span<const double> a, std::span<const double> b);

}  // namespace nightbench
