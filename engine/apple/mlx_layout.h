#pragma once

#include "engine/model/settings.h"

namespace nightbench::apple {

// How a matrix's row lies in MLX's arrays. It is padded with zeros to a multiple of 32 weights. MLX's
// smallest group is 32, so a type with a scale for each 16 has 16 zeros after each of those. IQ4's levels
// take 8 bits.
struct MlxLayout {
  MlxLayout(const Weight& weight, Precision precision);

  bool is_mxfp4() const { return type == WeightType::mxfp4; }
  const char* mode() const { return is_mxfp4() ? "mxfp4" : "affine"; }
  size_t scale_bytes() const { return is_mxfp4() ? 1 : size_of(floats); }

  // Packs a row that WeightFiles::read_row_as() has given in `type`, into zeroed memory. MXFP4 has no
  // offsets.
  void pack(std::span<const std::byte> row, std::byte* values, std::byte* scales, std::byte* offsets) const;

  WeightType type;
  FloatType floats;  // of float weights, and of scales and offsets
  int bits;          // 0 for floats
  size_t columns;    // with the padding
  size_t groups;
  size_t bytes;  // of the values
};

}  // namespace nightbench::apple
