#pragma once

// The matrix units' own kernels, on instructions that are emulated as Intel's and Arm's manuals define them.

#include <gtest/gtest.h>

#include <cmath>

#include "engine/cpu/units/amx.h"
#include "engine/cpu/units/mmla.h"
#include "engine/cpu/units/pair_dots.h"

namespace nightbench {

template <class A, class B = A>
auto dot_of_words(const void* a, const void* b, size_t words) {
  constexpr bool kIsFloat = std::is_same_v<A, BFloat16>;
  std::conditional_t<kIsFloat, float, int32_t> sum = 0;
  for (size_t at = 0; at < 4 * words; at += sizeof(A)) {
    A x;
    B y;
    std::memcpy(&x, static_cast<const char*>(a) + at, sizeof x);
    std::memcpy(&y, static_cast<const char*>(b) + at, sizeof y);
    if constexpr (kIsFloat) {
      sum += widen(x) * widen(y);
    } else {
      sum += x * y;
    }
  }
  return sum;
}

// Whatever makes a CPU fault fails the test.
class EmulatedAmx {
 public:
  ~EmulatedAmx() { EXPECT_EQ(shapes_.rows[0], 0) << "the tiles were not released"; }

  void configure(const TileShapes& shapes) {
    for (size_t tile = 0; tile < 16; ++tile) {
      EXPECT_TRUE(shapes.rows[tile] <= (tile < 8 ? 16 : 0) && shapes.row_bytes[tile] <= 64 &&
                  (shapes.rows[tile] == 0) == (shapes.row_bytes[tile] == 0));
    }
    shapes_ = shapes;
    tiles_ = {};
  }
  void release() { shapes_ = {}; }

  template <int Tile>
  void zero() {
    for (size_t row = 0; row < rows(Tile); ++row) tiles_[Tile][row] = {};
  }
  template <int Tile>
  void load(const void* from, size_t stride) {
    for (size_t row = 0; row < rows(Tile); ++row)
      std::memcpy(tiles_[Tile][row].data(), static_cast<const char*>(from) + row * stride, 4 * words(Tile));
  }
  template <int Tile>
  void store(void* to, size_t stride) {
    for (size_t row = 0; row < rows(Tile); ++row)
      std::memcpy(static_cast<char*>(to) + row * stride, tiles_[Tile][row].data(), 4 * words(Tile));
  }
  template <int Sums, int A, int B>
  void dot_bf16() {
    dot<float, BFloat16, BFloat16>(Sums, A, B);
  }
  template <int Sums, int A, int B>
  void dot_bytes() {
    dot<int32_t, int8_t, uint8_t>(Sums, A, B);
  }

 private:
  size_t rows(size_t tile) const {
    if (shapes_.rows[tile] == 0) ADD_FAILURE() << "tile " << tile << " is not configured";
    return shapes_.rows[tile];
  }
  size_t words(size_t tile) const { return shapes_.row_bytes[tile] / 4; }

  template <class Sum, class A, class B>
  void dot(size_t sums, size_t a, size_t b) {
    ASSERT_TRUE(rows(sums) == rows(a) && words(a) == rows(b) && words(sums) == words(b));
    ASSERT_TRUE(sums != a && sums != b && a != b);
    for (size_t m = 0; m < rows(sums); ++m) {
      for (size_t n = 0; n < words(sums); ++n) {
        std::array<int32_t, 16> column{};
        for (size_t k = 0; k < words(a); ++k) column[k] = tiles_[b][k][n];
        int32_t& sum = tiles_[sums][m][n];
        sum = std::bit_cast<int32_t>(std::bit_cast<Sum>(sum) +
                                     dot_of_words<A, B>(tiles_[a][m].data(), column.data(), words(a)));
      }
    }
  }

  TileShapes shapes_;
  std::array<std::array<std::array<int32_t, 16>, 16>, 8> tiles_{};
};

struct EmulatedPairDots {
  static void add(PanelSums& sums, const int32_t* weights, int32_t pair) {
    for (size_t lane = 0; lane < kPanelWidth; ++lane)
      sums[lane] += dot_of_words<BFloat16>(weights + lane, &pair, 1);
  }
};

struct EmulatedMmla {
  template <class Sums>
  static void add(Sums& sums, FourWords first, FourWords second) {
    using Element = std::conditional_t<std::is_same_v<Sums, FourFloats>, BFloat16, int8_t>;
    for (size_t i = 0; i < 4; ++i) {
      sums[i] += dot_of_words<Element>(reinterpret_cast<const char*>(&first) + i / 2 * 8,
                                       reinterpret_cast<const char*>(&second) + i % 2 * 8, 2);
    }
  }
};

// Those of each kind of CPU, and then this one's own.
inline std::vector<Extensions> units_to_test() {
  return {
      {.bf16 = {"amx_bf16", [](const UnitProduct& part) { AmxProduct<EmulatedAmx>(part).multiply_bf16(); }},
       .bytes = {"amx_int8",
                 [](const UnitProduct& part) { AmxProduct<EmulatedAmx>(part).multiply_bytes(); }}},
      {.bf16 = {"avx512_bf16", multiply_by_pair_dots<EmulatedPairDots>}},
      {.bf16 = {"bf16", [](const UnitProduct& part) { MmlaProduct<EmulatedMmla>(part).multiply_bf16(); }},
       .bytes = {"i8mm", [](const UnitProduct& part) { MmlaProduct<EmulatedMmla>(part).multiply_bytes(); }},
       .bytes_take_single_runs = true},
      cpu_kernels().extensions};
}

}  // namespace nightbench
