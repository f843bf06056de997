#include "engine/apple/mlx_layout.h"

namespace nightbench::apple {
namespace {

// What makes a type's levels unsigned.
int zero_of(WeightType type) {
  using enum WeightType;
  if (type == iq4_nl || type == iq4_xs) return 128;
  const bool is_signed = type == q8_0 || type == q4_0 || type == q5_0 || type == q3_k || type == q6_k;
  return is_signed ? 1 << (block_layout(type).bits - 1) : 0;
}

// The codes are one stream of bits, from the lowest on.
void put_code(std::byte* values, size_t index, int bits, int code) {
  const size_t at = index * static_cast<size_t>(bits);
  const int shifted = code << at % 8;
  values[at / 8] |= static_cast<std::byte>(shifted);
  if (shifted > 255) values[at / 8 + 1] |= static_cast<std::byte>(shifted >> 8);
}

void put_float(FloatType type, std::byte* values, size_t index, float value) {
  with_float_type(type, [&]<class T>(T) { reinterpret_cast<T*>(values)[index] = narrow<T>(value); });
}

}  // namespace

MlxLayout::MlxLayout(const Weight& weight, Precision precision)
    : type(type_in_memory(weight, precision)),
      floats(is_quantized(type) ? float_type_of(precision) : float_type_of(type)),
      bits(zero_of(type) == 128 ? 8 : block_layout(type).bits),
      columns((weight.columns + kQuantBlock - 1) / kQuantBlock * kQuantBlock *
              (scales_half_runs(type) ? 2 : 1)),
      groups(bits > 0 ? columns / kQuantBlock : 0),
      bytes(bits > 0 ? columns * static_cast<size_t>(bits) / 8 : columns * size_of(floats)) {}

void MlxLayout::pack(std::span<const std::byte> row, std::byte* values, std::byte* scales,
                     std::byte* offsets) const {
  if (bits == 0) std::ranges::copy(row, values);
  const int zero = zero_of(type);
  const size_t halves = scales_half_runs(type) ? 2 : 1;
  for (size_t group = 0; group < groups; ++group) {
    if (is_mxfp4()) {
      const std::span<const std::byte> block = row.subspan(group * block_layout(type).bytes);
      scales[group] = block[0];
      for (size_t i = 0; i < kQuantBlock; ++i)
        put_code(values, group * kQuantBlock + i, bits,
                 static_cast<int>(block[1 + i % 16] >> i / 16 * 4) & 15);
      continue;
    }
    const Run run = read_run(type, row.data(), group / halves);
    const size_t half = group % halves;
    for (size_t i = 0; i < kQuantBlock / halves; ++i)
      put_code(values, group * kQuantBlock + i, bits, run.level(static_cast<int>(16 * half + i)) + zero);
    // From the rounded scale, so that a level of zero stays zero.
    const float scale = round_to(floats, run.scales[half]);
    put_float(floats, scales, group, scale);
    put_float(floats, offsets, group, -run.offsets[half] - static_cast<float>(zero) * scale);
  }
}

}  // namespace nightbench::apple
