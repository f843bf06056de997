#include "core/fingerprint.h"

#include <algorithm>
#include <cmath>
#include <limits>

namespace nightbench {

double fingerprint_tolerance(std::optional<Precision> precision, bool is_quantized) {
  switch (is_quantized ? Precision::int8 : precision.value_or(Precision::fp32)) {
    case Precision::fp32: return 2e-4;
    case Precision::fp16: return 0.02;
    default: return 0.1;  // bf16 has 8 bits, and so have the activations that a quantized model may use
  }
}

double relative_error(std::span<const double> actual, std::span<const double> expected) {
  double difference = 0;
  double size = 0;
  for (size_t i = 0; i < expected.size(); ++i) {
    difference += (actual[i] - expected[i]) * (actual[i] - expected[i]);
    size += expected[i] * expected[i];
  }
  if (difference == 0) return 0;
  const double error = std::sqrt(difference / size);
  return std::isnan(error) ? std::numeric_limits<double>::infinity() : error;
}

double fingerprint_distance(std::span<const double> a, std::span<const double> b) {
  return std::max(relative_error(a, b), relative_error(b, a));
}

}  // namespace nightbench
