#pragma once

// The SIMD loops. Each is compiled for every instruction set, and the best that the CPU has is chosen at run
// time. None allocates, locks or throws.

#include <cstddef>
#include <cstdint>
#include <span>

#include "engine/cpu/memory.h"
#include "engine/cpu/units/extensions.h"
#include "engine/model/config.h"
#include "engine/model/half.h"
#include "engine/model/quantization.h"

namespace nightbench {

// Matrices, keys and values are all stored as panels of 16 outputs: [outputs / 16][depth][16], where depth is
// a product's inner dimension. One kernel then serves all three, reading in order with no sum across lanes.
inline constexpr size_t kPanelWidth = 16;
inline constexpr size_t kLineBytes = 64;

// A quantized panel holds its 16 rows' blocks (engine/model/blocks.h) with the same bytes, side by side: each
// word of a block becomes a line, [16][4]. The headers of as many blocks as fill a line share the line before
// those blocks, where each 16-bit field, or MXFP4's one byte, is a row of 16.
constexpr size_t panel_header_offset(BlockLayout layout, size_t block) {
  const size_t sharing = 4 / layout.header_bytes;
  return block / sharing * (sharing * layout.words() + 1) * kLineBytes +
         block % sharing * kPanelWidth * layout.header_bytes;
}
constexpr size_t panel_words_offset(BlockLayout layout, size_t block) {
  return (block / (4 / layout.header_bytes) + 1 + block * layout.words()) * kLineBytes;
}

// 32 quantized inputs, in one cache line, with the sums that undo what is added to the weights' levels.
struct InputBlock : QuantizedBlock {
  int32_t minus_8_sums = 0;
  int32_t minus_128_sums = 0;
  std::array<int32_t, 2> minus_32_half_sums{};
  float scaled_sum = 0;
  std::array<float, 2> scaled_half_sums{};
};

// How many runs of 32 weights are unpacked at a time, for a product of several rows.
inline constexpr size_t kSliceRuns = 16;

// From one row of quantized inputs to the next. It is odd, so that rows fall in different cache sets.
constexpr size_t input_stride(size_t depth) { return divide_up(depth, kQuantBlock) | 1; }

struct Panels {
  WeightType type = WeightType::f32;
  const std::byte* data = nullptr;
  size_t stride = 0;  // bytes from one panel to the next

  // Quantized panels take no `depth`.
  Panels from(size_t panel, size_t depth = 0) const {
    return {type, data + panel * stride + depth * kPanelWidth * (type == WeightType::f32 ? 4 : 2), stride};
  }
};

struct Rows {
  float* data = nullptr;
  size_t stride = 0;

  float* row(size_t index) const { return data + index * stride; }
  Rows from(size_t index, size_t column = 0) const { return {row(index) + column, stride}; }
};

// out[rows, 16 * panels] = in[rows, depth] * weights (+ bias) (+ out)
struct Product {
  Rows in;
  Panels weights;
  Rows out;
  size_t rows = 0;
  size_t panels = 0;
  size_t depth = 0;
  const float* bias = nullptr;
  bool accumulate = false;
  const InputBlock* quantized =
      nullptr;                       // [rows][input_stride]; quantized weights read these in place of `in`
  bool inputs_share_scales = false;  // see Kernels::quantize_sharing_scales
  MatrixUnit unit = nullptr;         // if one is to do the work. It reads `quantized`, also for bf16

  Product part(size_t row, size_t row_count, size_t panel, size_t panel_count) const {
    return {in.from(row),
            weights.from(panel),
            out.from(row, panel * kPanelWidth),
            row_count,
            panel_count,
            depth,
            bias != nullptr ? bias + panel * kPanelWidth : nullptr,
            accumulate,
            quantized != nullptr ? quantized + row * input_stride(depth) : nullptr,
            inputs_share_scales,
            unit};
  }
};

struct DeltaStep {
  float* state;
  size_t depth;
  const float* query;  // [depth]
  const float* key;
  float* values;  // [16]; they become the outputs
  float decay;
  float strength;
};

using RoundInputs = void (*)(const float* in, size_t count, InputBlock* out);

struct Kernels {
  const char* target;  // Highway's name for the instruction set
  Extensions extensions;
  // Whether `multiply` takes K-quants with inputs that share scales: see requantized_tiles-inl.h.
  bool requantizes;
  void (*multiply)(const Product& product);
  RoundInputs quantize;
  // The same with one scale for each 256 inputs, whose first block has all their minus_128_sums.
  RoundInputs quantize_sharing_scales;
  // Each InputBlock's bytes become 32 inputs in bf16, for a matrix unit.
  RoundInputs round_to_bf16;
  // RMS norm; with a bias, layer norm. `in` may be `out`.
  void (*normalize)(const float* in, float* out, size_t count, const float* scale, const float* bias,
                    float epsilon);
  // out = activation(in) (* factor)
  void (*activate)(const Activation& activation, const float* in, const float* factor, float* out,
                   size_t count);
  // RoPE: rotates the pairs (values[i], values[half + i]); `turn` is [cosines | sines].
  void (*rotate)(float* values, const float* turn, size_t half);
  float (*maximum)(const float* values, size_t count);
  // Returns the index of the largest value; the first, if several tie.
  size_t (*argmax)(const float* values, size_t count);
  // values = exp(values - shift), where -infinity gives 0. Returns their sum.
  float (*exponentiate)(float* values, size_t count, float shift);
  void (*scale)(const float* in, float* out, size_t count, float factor);
  // out = keep * out + factor * in
  void (*blend)(const float* in, float* out, size_t count, float factor, float keep);
  // out = the sum of rows[i] * (weights + i * stride), value by value
  void (*convolve)(std::span<const float* const> rows, const float* weights, size_t stride, float* out,
                   size_t count);
  // One token's delta rule (see DeltaRule in engine/model/model.h) on one panel of a state, [depth][16].
  void (*delta_step)(const DeltaStep& step);
  // Rounds to the type, as narrow() does.
  void (*convert)(const float* in, size_t count, FloatType type, std::byte* out);

  // These measure a core's peak bandwidth and arithmetic. Each returns a sum, so it cannot be optimised away.
  // `streams` is 1, 2, 4 or 8.
  float (*read_streams)(const float* values, size_t count, size_t streams, bool prefetches);
  float (*multiply_add)(size_t rounds, double& operations);
};

const Kernels& cpu_kernels();

// The part of Kernels::multiply for the matrix units, and the block types that only files have. It is
// compiled apart.
void multiply_blocks(const Product& product);

}  // namespace nightbench
