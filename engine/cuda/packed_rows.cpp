#include "engine/cuda/packed_rows.h"

namespace nightbench::cuda {

Format format_of(WeightType type) {
  switch (type) {
    case WeightType::f32: return Format::f32;
    case WeightType::f16: return Format::f16;
    case WeightType::bf16: return Format::bf16;
    case WeightType::q8_0: return Format::int8;
    case WeightType::q4_0: return Format::int4;
    default: return Format::blocks;
  }
}

RowLayout::RowLayout(const Weight& weight, Precision precision)
    : type(type_in_memory(weight, precision)),
      format(format_of(type)),
      columns((weight.columns + kQuantBlock - 1) / kQuantBlock * kQuantBlock),
      scales(format == Format::int8 || format == Format::int4 ? columns / kQuantBlock : 0),
      bytes(row_bytes(type, columns) - scales * sizeof(Half)) {}

void RowLayout::pack(std::span<const std::byte> row, std::byte* values, Half* row_scales) const {
  if (scales == 0) std::fill(std::ranges::copy(row, values).out, values + bytes, std::byte{0});
  for (size_t index = 0; index < scales; ++index) {
    const Run run = read_run(type, row.data(), index);
    row_scales[index] = narrow<Half>(run.scales[0]);
    for (int i = 0; i < 32 && format == Format::int8; ++i)
      *values++ = static_cast<std::byte>(run.level(i) + 128);
    for (int i = 0; i < 32 && format == Format::int4; i += 2)
      *values++ = static_cast<std::byte>((run.level(i) + 8) | (run.level(i + 1) + 8) << 4);
  }
}

}  // namespace nightbench::cuda
