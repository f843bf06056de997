#pragma once

// The SIMD loops. Each is compiled for every instruction set, and the best that the CPU has is chosen at run
// time. None allocates, locks or throws.

#include <cstddef>
#include <cstdint>

#include "engine/cpu/memory.h"
#include "engine/model/config.h"
#include "engine/model/half.h"
#include "engine/model/quantization.h"

namespace nightbench {

// Matrices, keys and values are all stored as panels of 16 outputs: [outputs / 16][depth][16], where depth is
// a product's inner dimension. One kernel then serves all three, reading in order with no sum across lanes.
inline constexpr size_t kPanelWidth = 16;
inline constexpr size_t kLineBytes = 64;

// A quantized panel is a run of blocks, each for 32 of its depth, with 16 fp16 scales and [groups][16][4]
// bytes, where a group is four of that depth. int8 has 8 groups. int4 has 4, with group g + 4 in the high
// nibbles, and stores each weight plus 8. The scales of two blocks share the line before them, so that every
// group is a whole line.
constexpr size_t block_scales_offset(size_t bits, size_t block) {
  return block / 2 * (2 * bits + 1) * kLineBytes + block % 2 * kPanelWidth * sizeof(Half);
}
constexpr size_t block_groups_offset(size_t bits, size_t block) {
  return (block / 2 + 1 + block * bits) * kLineBytes;
}

struct InputBlock : QuantizedBlock {
  // Byte products take one side unsigned. These undo adding 8 or 128 to every weight.
  int32_t minus_8_sums = 0;
  int32_t minus_128_sums = 0;
};

struct Panels {
  FloatType type = FloatType::f32;
  const std::byte* data = nullptr;
  size_t stride = 0;  // bytes from one panel to the next
  size_t bits = 0;    // 8 or 4 if the panels are quantized, and then from() takes no `depth`

  Panels from(size_t panel, size_t depth = 0) const {
    return {type, data + panel * stride + depth * kPanelWidth * size_of(type), stride, bits};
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
  const InputBlock* quantized = nullptr;  // [rows][blocks]; quantized weights read these in place of `in`

  Product part(size_t row, size_t row_count, size_t panel, size_t panel_count) const {
    return {in.from(row),
            weights.from(panel),
            out.from(row, panel * kPanelWidth),
            row_count,
            panel_count,
            depth,
            bias != nullptr ? bias + panel * kPanelWidth : nullptr,
            accumulate,
            quantized != nullptr ? quantized + row * divide_up(depth, kQuantBlock) : nullptr};
  }
};

struct Kernels {
  const char* instruction_set;
  void (*multiply)(const Product& product);
  void (*quantize)(const float* in, size_t count, InputBlock* out);
  // RMS norm; with a bias, layer norm. `in` may be `out`.
  void (*normalize)(const float* in, float* out, size_t count, const float* scale, const float* bias,
                    float epsilon);
  // out = f(in) (* factor)
  void (*activate)(Activation activation, const float* in, const float* factor, float* out, size_t count);
  // RoPE: rotates the pairs (values[i], values[half + i]); `turn` is [cosines | sines].
  void (*rotate)(float* values, const float* turn, size_t half);
  float (*maximum)(const float* values, size_t count);
  // Returns the index of the largest value; the first, if several tie.
  size_t (*argmax)(const float* values, size_t count);
  // values = exp(values - shift), where -infinity gives 0. Returns their sum.
  float (*exponentiate)(float* values, size_t count, float shift);
  void (*scale)(const float* in, float* out, size_t count, float factor);
  // Rounds to the type, as narrow() does.
  void (*convert)(const float* in, size_t count, FloatType type, std::byte* out);

  // These measure a core's peak bandwidth and arithmetic. Each returns a sum, so it cannot be optimised away.
  float (*read_streams)(const float* values, size_t count, size_t streams, bool prefetches);
  float (*multiply_add)(size_t rounds, double& operations);
};

const Kernels& cpu_kernels();

}  // namespace nightbench
