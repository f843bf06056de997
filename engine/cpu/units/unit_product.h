#pragma once

// What a matrix unit is given. The kernels that take it are templates over their special instructions, so
// that tests can run them on any CPU.

#include "engine/cpu/kernels.h"

namespace nightbench {

inline constexpr size_t kUnitWidth = 2 * kPanelWidth;
// A line has a word for each output: two weights in bf16, or four codes around 128. These make up a run
// of 32.
inline constexpr size_t kBf16Lines = 16;
inline constexpr size_t kByteLines = 8;

struct UnitSlice {
  alignas(kLineBytes) int32_t lines[kSliceRuns * kBf16Lines][kUnitWidth];
  alignas(kLineBytes) float scales[kSliceRuns][kUnitWidth];  // of codes
};

// out[rows, 16 * panels] += in[rows, 32 * runs] * slice
struct UnitProduct {
  const InputBlock* in;
  size_t stride;  // from one row of `in` to the next
  size_t rows;
  Rows out;
  size_t panels;  // 1 or 2. A second one's part of the slice can be read in either case
  size_t runs;
  size_t runs_a_scale;  // of the codes and the inputs alike
  UnitSlice& slice;     // the unit may write over it
  bool overwrites;      // `out` counts as zero
  // The weights of the next slice's two panels, which a unit may prefetch.
  std::array<std::span<const std::byte>, 2> upcoming;

  const InputBlock* input(size_t row, size_t run) const { return in + row * stride + run; }
};

static_assert(sizeof(InputBlock) == kQuantBlock * sizeof(BFloat16));

}  // namespace nightbench
