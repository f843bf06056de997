#pragma once

// int8 and int4. Each run of 32 weights along a row shares one fp16 scale, for 8.5 and 4.5 bits a weight.
// Those are the block types Q8_0 and Q4_0, with a rounding of our own.
// A product's inputs are quantized to int8 in the same runs, so that its sums are exact integers.

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "core/parameters.h"
#include "engine/model/weight_types.h"

namespace nightbench {

inline constexpr size_t kQuantBlock = 32;

// Element i stands for values[i] * scale. If any input is infinite or NaN, the scale is not finite either.
struct QuantizedBlock {
  std::array<int8_t, kQuantBlock> values{};
  float scale = 0;
};

inline bool is_quantized(Precision precision) {
  return precision == Precision::int8 || precision == Precision::int4;
}
// Names the scheme. The name is hashed into series ids (core/ids.h), so a changed scheme needs a new name.
std::optional<std::string> quantization_name(Precision precision);

// Each takes up to 32 values. Weights become -127 to 127, or -8 to 7.
QuantizedBlock quantize_weights(std::span<const float> weights, Precision precision);
QuantizedBlock quantize_inputs(std::span<const float> inputs);

// Writes row_bytes() bytes. `type` is a float type, Q8_0 or Q4_0.
void encode_row(std::span<const float> weights, WeightType type, std::byte* out);

}  // namespace nightbench
