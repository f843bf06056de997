#pragma once

#include <optional>
#include <span>
#include <string>

#include "base/names.h"
#include "engine/model/blocks.h"
#include "engine/model/half.h"

namespace nightbench {

// As GGUF and safetensors files spell them.
constexpr auto names_of(WeightType /*unused*/) {
  return spellings("F32", "F16", "BF16", "Q8_0", "Q4_0", "Q4_1", "Q5_0", "Q5_1", "Q2_K", "Q3_K", "Q4_K",
                   "Q5_K", "Q6_K", "IQ4_NL", "IQ4_XS", "MXFP4");
}

// The two enums start alike. `type` must not be quantized.
inline FloatType float_type_of(WeightType type) { return static_cast<FloatType>(type); }
inline WeightType weight_type_of(FloatType type) { return static_cast<WeightType>(type); }

// Of a row of that many weights, in whole blocks.
inline size_t row_bytes(WeightType type, size_t weights) {
  const BlockLayout layout = block_layout(type);
  return (weights + layout.weights - 1) / layout.weights * layout.bytes;
}

inline double bytes_a_weight(WeightType type) {
  return static_cast<double>(block_layout(type).bytes) / static_cast<double>(block_layout(type).weights);
}

// Fills `out` with the first weights of a row, which need not be aligned.
void dequantize(WeightType type, const void* row, std::span<float> out);

}  // namespace nightbench
