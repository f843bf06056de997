#pragma once

// The layout of a matrix on a GPU: row-major, each row zero-padded to a multiple of 32 weights, so that it is
// 16-byte aligned. Quantized weights are unsigned, offset by 128 (int8) or 8 (int4), and the first of two
// int4 takes the low bits. The scales are a separate matrix, with one for each 32 weights.

#include <cstddef>

#include "engine/model/settings.h"
#include "engine/model/weight_files.h"

namespace nightbench {

struct RowLayout {
  RowLayout(const Weight& weight, Precision precision);

  size_t columns;  // with the padding
  size_t bytes;    // of one row
  size_t scales;   // per row; 0 unless the matrix is quantized
};

// Packs rows [first, first + count) on `settings.threads` threads, then releases the checkpoint's pages.
void pack_rows(const Model& model, const WeightFiles& files, const Settings& settings, WeightId id,
               size_t first, size_t count, std::byte* values, Half* scales);

// How many rows to pack at once, so that the weights never count twice towards the peak memory.
size_t rows_to_pack_at_once(const Weight& weight);

}  // namespace nightbench
