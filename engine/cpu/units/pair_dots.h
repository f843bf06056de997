#pragma once

// A bf16 product with AVX512-BF16, whose VDPBF16PS adds two products to each of 16 lanes.

#include <algorithm>
#include <cstring>

#include "engine/cpu/units/unit_product.h"

namespace nightbench {

using PanelSums = float __attribute__((vector_size(kLineBytes)));

// PairDots::add(sums, weights, pair) takes a panel's half of a line, and one word of the inputs.
template <class PairDots>
void multiply_by_pair_dots(const UnitProduct& given) {
  constexpr size_t kRows = 8;
  const UnitProduct product = given;  // which no store can change
  size_t fetched = 0;
  for (size_t row = 0; row < product.rows; row += kRows) {
    // A short last tile takes its last row again.
    const size_t rows = std::min(kRows, product.rows - row);
    const std::byte* in[kRows];
    PanelSums sums[kRows][2];
#pragma GCC unroll 8
    for (size_t r = 0; r < kRows; ++r) {
      in[r] = reinterpret_cast<const std::byte*>(product.input(row + std::min(r, rows - 1), 0));
      sums[r][0] = sums[r][1] = PanelSums{};
      const float* out = product.out.row(row + std::min(r, rows - 1));
      __builtin_prefetch(out, 1);
      __builtin_prefetch(out + kPanelWidth, 1);
    }
    for (size_t run = 0; run < product.runs; ++run, fetched += kLineBytes) {
      for (const std::span<const std::byte> panel : product.upcoming) {
        if (fetched < panel.size()) __builtin_prefetch(&panel[fetched], 0, 2);
      }
#pragma GCC unroll 1
      for (size_t line = run * kBf16Lines; line < (run + 1) * kBf16Lines; ++line) {
#pragma GCC unroll 8
        for (size_t r = 0; r < kRows; ++r) {
          int32_t pair = 0;
          std::memcpy(&pair, in[r] + line * sizeof pair, sizeof pair);
          PairDots::add(sums[r][0], product.slice.lines[line], pair);
          PairDots::add(sums[r][1], product.slice.lines[line] + kPanelWidth, pair);
        }
      }
    }
#pragma GCC unroll 16
    for (size_t i = 0; i < 2 * kRows; ++i) {
      if (i / 2 >= rows || i % 2 >= product.panels) continue;
      float* out = product.out.row(row + i / 2) + i % 2 * kPanelWidth;
      PanelSums total{};
      if (!product.overwrites) std::memcpy(&total, out, sizeof total);
      total += sums[i / 2][i % 2];
      std::memcpy(out, &total, sizeof total);
    }
  }
}

}  // namespace nightbench
