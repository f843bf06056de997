#pragma once

// Products with ARM's SMMLA (i8mm) and BFMMLA (bf16). Each takes two words of two rows, and two words of two
// outputs, and adds to the four sums: row 0 by outputs 0 and 1, and then row 1.

#include <algorithm>
#include <cstring>

#include "engine/cpu/units/unit_product.h"

namespace nightbench {

using FourWords = int32_t __attribute__((vector_size(16)));
using FourFloats = float __attribute__((vector_size(16)));

template <class Mmla>
class MmlaProduct {
 public:
  explicit MmlaProduct(const UnitProduct& product) : product_(product) {}

  void multiply_bf16() const {
    constexpr size_t kPairs = 4;
    arrange(kBf16Lines, 0);
    for_each_tile<kPairs>([&](const InputBlock* const* in, size_t column, FourFloats(&totals)[kPairs][4]) {
      for (size_t run = 0; run < product_.runs; ++run) add_run<kBf16Lines>(totals, in, run, column);
    });
  }

  void multiply_bytes() const {
    constexpr size_t kPairs = 3;
    arrange(kByteLines, static_cast<int32_t>(0x80808080U));
    for_each_tile<kPairs>([&](const InputBlock* const* in, size_t column, FourFloats(&totals)[kPairs][4]) {
      for (size_t run = 0, block = 0; run < product_.runs; ++block) {
        FourWords sums[kPairs][4] = {};
        for (const size_t end = run + product_.runs_a_scale; run < end; ++run)
          add_run<kByteLines>(sums, in, run, column);
#pragma GCC unroll 16
        for (size_t i = 0; i < 4 * kPairs; ++i) {
          const float* outputs = &product_.slice.scales[block][column + i % 4 * 2];
          const float upper = in[i / 4 * 2][run - 1].scale;
          const float lower = in[i / 4 * 2 + 1][run - 1].scale;
          totals[i / 4][i % 4] += __builtin_convertvector(sums[i / 4][i % 4], FourFloats) *
                                  (FourFloats{outputs[0], outputs[1], outputs[0], outputs[1]} *
                                   FourFloats{upper, upper, lower, lower});
        }
      }
    });
  }

 private:
  static constexpr size_t kColumns = 8;  // of a tile

  FourWords words_at(size_t line, size_t column) const {
    FourWords words;
    std::memcpy(&words, &product_.slice.lines[line][column], sizeof words);
    return words;
  }

  // Of each four outputs in two lines, the upper line gets both words of the first two, and the lower one
  // those of the others. `flipped` bits make the codes signed.
  void arrange(size_t lines, int32_t flipped) const {
    for (size_t line = 0; line < product_.runs * lines; line += 2) {
      for (size_t column = 0; column < kUnitWidth; column += 4) {
        const FourWords a = words_at(line, column) ^ flipped;
        const FourWords b = words_at(line + 1, column) ^ flipped;
        const FourWords upper = {a[0], b[0], a[1], b[1]};
        const FourWords lower = {a[2], b[2], a[3], b[3]};
        std::memcpy(&product_.slice.lines[line][column], &upper, sizeof upper);
        std::memcpy(&product_.slice.lines[line + 1][column], &lower, sizeof lower);
      }
    }
  }

  // A short last tile takes its last row again.
  template <size_t Pairs>
  void for_each_tile(const auto& add_slice) const {
    for (size_t row = 0; row < product_.rows; row += 2 * Pairs) {
      const size_t rows = std::min(2 * Pairs, product_.rows - row);
      const InputBlock* in[2 * Pairs];
      for (size_t r = 0; r < 2 * Pairs; ++r) in[r] = product_.input(row + std::min(r, rows - 1), 0);
      for (size_t column = 0; column < product_.panels * kPanelWidth; column += kColumns) {
        FourFloats totals[Pairs][4] = {};
        add_slice(in, column, totals);
#pragma GCC unroll 16
        for (size_t i = 0; i < 4 * Pairs; ++i) {
          const size_t r = i / 2;
          if (r >= rows) continue;
          const FourFloats a = totals[r / 2][i % 2 * 2];
          const FourFloats b = totals[r / 2][i % 2 * 2 + 1];
          float* out = product_.out.row(row + r) + column + i % 2 * 4;
          FourFloats total{};
          if (!product_.overwrites) std::memcpy(&total, out, sizeof total);
          total += FourFloats{a[r % 2 * 2], a[r % 2 * 2 + 1], b[r % 2 * 2], b[r % 2 * 2 + 1]};
          std::memcpy(out, &total, sizeof total);
        }
      }
    }
  }

  template <size_t Lines, class Sum, size_t Pairs>
  void add_run(Sum (&sums)[Pairs][4], const InputBlock* const* in, size_t run, size_t column) const {
    using TwoHalves = int64_t __attribute__((vector_size(16)));
#pragma GCC unroll 1
    for (size_t line = 0; line < Lines; line += 2) {
      const auto half = [&](size_t r) {
        int64_t words = 0;
        std::memcpy(&words, reinterpret_cast<const std::byte*>(in[r] + run) + 4 * line, sizeof words);
        return words;
      };
#pragma GCC unroll 4
      for (size_t pair = 0; pair < Pairs; ++pair) {
        const auto inputs = reinterpret_cast<FourWords>(TwoHalves{half(2 * pair), half(2 * pair + 1)});
#pragma GCC unroll 4
        for (size_t i = 0; i < 4; ++i)
          Mmla::add(sums[pair][i], inputs, words_at(run * Lines + line + i % 2, column + i / 2 * 4));
      }
    }
  }

  const UnitProduct product_;
};

}  // namespace nightbench
