#pragma once

// The layout of a matrix on the GPU: row-major. Floats, Q8_0 and Q4_0 have each row zero-padded to a multiple
// of 32 weights, so that it is 16-byte aligned. The latter two are unsigned, offset by 128 or 8, and the
// first of two nibbles takes the low bits. Their scales are a separate matrix, with one for each 32 weights.
// Any other block type keeps its blocks as its file has them.

#include <cstddef>

#include "engine/cuda/kernels/kernels.h"
#include "engine/model/settings.h"

namespace nightbench::cuda {

Format format_of(WeightType type);

struct RowLayout {
  RowLayout(const Weight& weight, Precision precision);

  // Packs a row that WeightFiles::read_row_as() has given in `type`.
  void pack(std::span<const std::byte> row, std::byte* values, Half* row_scales) const;

  WeightType type;
  Format format;
  size_t columns;  // with the padding
  size_t scales;   // per row
  size_t bytes;    // of one row
};

}  // namespace nightbench::cuda
