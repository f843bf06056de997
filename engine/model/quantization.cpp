#include "engine/model/quantization.h"

#include <algorithm>
#include <bit>

#include "engine/model/half.h"

namespace nightbench {
namespace {

using PaddedRun = std::array<float, kQuantBlock>;

PaddedRun padded_run(std::span<const float> values) {
  PaddedRun run{};
  std::ranges::copy(values, run.begin());
  return run;
}

// As integers, magnitudes order the same way, NaN comes out on top, and the loop vectorizes.
float largest_magnitude(const PaddedRun& run) {
  int32_t largest = 0;
  for (const float value : run) largest = std::max(largest, std::bit_cast<int32_t>(value) & 0x7FFFFFFF);
  return std::bit_cast<float>(largest);
}

QuantizedBlock round_run(const PaddedRun& run, float scale, int32_t least, int32_t most) {
  // Adding this leaves the nearest integer in a float's low bits.
  constexpr float kRounder = 0x1.8p23F;
  const float inverse = scale != 0 ? 1 / scale : 0;
  QuantizedBlock block{{}, scale};
  for (size_t i = 0; i < kQuantBlock; ++i) {
    const auto nearest = static_cast<int32_t>(std::bit_cast<uint32_t>(run[i] * inverse + kRounder) -
                                              std::bit_cast<uint32_t>(kRounder));
    block.values[i] = static_cast<int8_t>(std::clamp(nearest, least, most));
  }
  return block;
}

}  // namespace

std::optional<std::string> quantization_name(Precision precision) {
  if (!is_quantized(precision)) return std::nullopt;
  return fmt::format("{}-symmetric-group{}", name_of(precision), kQuantBlock);
}

QuantizedBlock quantize_weights(std::span<const float> weights, Precision precision) {
  const PaddedRun run = padded_run(weights);
  const float largest = largest_magnitude(run);
  if (precision == Precision::int8) return round_run(run, round_to(FloatType::f16, largest / 127), -127, 127);
  // The scale's sign sends the largest weight to -8, so that all 16 levels are used.
  const float extreme = std::ranges::count(run, largest) > 0 ? largest : -largest;
  QuantizedBlock block = round_run(run, extreme / -8, -8, 7);
  // Given those levels, the scale with the least squared error.
  float along = 0;
  int32_t squares = 0;
  for (size_t i = 0; i < kQuantBlock; ++i) {
    along += run[i] * static_cast<float>(block.values[i]);
    squares += block.values[i] * block.values[i];
  }
  block.scale = round_to(FloatType::f16, squares > 0 ? along / static_cast<float>(squares) : block.scale);
  return block;
}

QuantizedBlock quantize_inputs(std::span<const float> inputs) {
  const PaddedRun run = padded_run(inputs);
  return round_run(run, largest_magnitude(run) / 127, -127, 127);
}

void encode_row(std::span<const float> weights, WeightType type, std::byte* out) {
  if (!is_quantized(type)) {
    with_float_type(float_type_of(type), [&]<class T>(T) {
      std::ranges::transform(weights, reinterpret_cast<T*>(out),
                             [](float value) { return narrow<T>(value); });
    });
    return;
  }
  constexpr size_t kHalf = kQuantBlock / 2;
  const BlockLayout layout = block_layout(type);
  for (size_t first = 0; first < weights.size(); first += kQuantBlock, out += layout.bytes) {
    QuantizedBlock block =
        quantize_weights(weights.subspan(first, std::min(kQuantBlock, weights.size() - first)),
                         layout.bits == 8 ? Precision::int8 : Precision::int4);
    for (size_t i = 0; i < kHalf && layout.bits == 4; ++i)
      block.values[i] = static_cast<int8_t>((block.values[i] + 8) | (block.values[kHalf + i] + 8) << 4);
    const Half scale = narrow<Half>(block.scale);
    std::memcpy(out, &scale, sizeof scale);
    std::memcpy(out + sizeof scale, block.values.data(), layout.bytes - sizeof scale);
  }
}

}  // namespace nightbench
