#pragma once

// Products on Intel's AMX. It has 8 tile registers of up to 16 rows of 64 bytes. Here tiles 0 to 3 hold the
// sums of 32 rows by 32 outputs, 4 and 5 the inputs, and 6 and 7 the weights.

#include <algorithm>
#include <cstring>

#include "engine/cpu/units/unit_product.h"

namespace nightbench {

// The operand of LDTILECFG. A tile with no rows may not be used.
struct alignas(64) TileShapes {
  uint8_t palette = 1;
  uint8_t start_row = 0;
  std::array<uint8_t, 14> reserved{};
  std::array<uint16_t, 16> row_bytes{};
  std::array<uint8_t, 16> rows{};
};
static_assert(sizeof(TileShapes) == 64);

template <class Amx>
class AmxProduct {
 public:
  explicit AmxProduct(const UnitProduct& product) : product_(product) {}

  void multiply_bf16() {
    for_each_row_tile(kBf16Lines, [&](size_t row) {
      const size_t stride = product_.out.stride * sizeof(float);
      const auto place = [&](size_t tile) {
        return product_.out.row(row + tile / 2 * kRows) + tile % 2 * kPanelWidth;
      };
      for_each_sum([&]<int Sums>() {
        product_.overwrites ? amx_.template zero<Sums>() : amx_.template load<Sums>(place(Sums), stride);
      });
      for (size_t run = 0; run < product_.runs; ++run) {
        load_operands(row, run, kBf16Lines);
        for_each_sum([&]<int Sums>() { amx_.template dot_bf16<Sums, 4 + Sums / 2, 6 + Sums % 2>(); });
      }
      for_each_sum([&]<int Sums>() { amx_.template store<Sums>(place(Sums), stride); });
    });
  }

  void multiply_bytes() {
    alignas(kLineBytes) int32_t sums[2 * kRows][kUnitWidth];
    for_each_row_tile(kByteLines, [&](size_t row) {
      for (size_t first = 0; first < product_.runs; first += product_.runs_a_scale) {
        for_each_sum([&]<int Sums>() { amx_.template zero<Sums>(); });
        for (size_t run = first; run < first + product_.runs_a_scale; ++run) {
          load_operands(row, run, kByteLines);
          for_each_sum([&]<int Sums>() { amx_.template dot_bytes<Sums, 4 + Sums / 2, 6 + Sums % 2>(); });
        }
        for_each_sum([&]<int Sums>() {
          amx_.template store<Sums>(&sums[Sums / 2 * kRows][Sums % 2 * kPanelWidth], sizeof sums[0]);
        });
        for (size_t r = 0; r < rows_; ++r) add_scaled(sums[r], row + r, first);
      }
    });
  }

 private:
  static constexpr size_t kRows = 16;

  void for_each_row_tile(size_t lines, const auto& body) {
    for (size_t row = 0; row < product_.rows; row += 2 * kRows) {
      if (const size_t rows = std::min(2 * kRows, product_.rows - row); rows != rows_) configure(rows, lines);
      body(row);
    }
    amx_.release();
  }

  void configure(size_t rows, size_t lines) {
    rows_ = rows;
    TileShapes shapes;
    const auto set = [&](size_t tile, size_t count, size_t bytes) {
      shapes.rows[tile] = static_cast<uint8_t>(count);
      shapes.row_bytes[tile] = static_cast<uint16_t>(count > 0 ? bytes : 0);
    };
    for (size_t half = 0; half < 2; ++half) {
      const size_t own = half == 0 ? std::min(rows, kRows) : rows - std::min(rows, kRows);
      set(2 * half, own, kLineBytes);
      set(2 * half + 1, own, kLineBytes);
      set(4 + half, own, lines * sizeof(int32_t));
      set(6 + half, lines, kLineBytes);
    }
    amx_.configure(shapes);
  }

  void for_each_sum(const auto& body) const {
    body.template operator()<0>();
    if (product_.panels > 1) body.template operator()<1>();
    if (rows_ <= kRows) return;
    body.template operator()<2>();
    if (product_.panels > 1) body.template operator()<3>();
  }

  void load_operands(size_t row, size_t run, size_t lines) {
    const int32_t* weights = product_.slice.lines[run * lines];
    const size_t stride = product_.stride * sizeof(InputBlock);
    amx_.template load<4>(product_.input(row, run), stride);
    amx_.template load<6>(weights, sizeof product_.slice.lines[0]);
    amx_.template load<7>(weights + kPanelWidth, sizeof product_.slice.lines[0]);
    if (rows_ > kRows) amx_.template load<5>(product_.input(row + kRows, run), stride);
  }

  void add_scaled(const int32_t* sums, size_t row, size_t run) const {
    using Integers = int32_t __attribute__((vector_size(kLineBytes)));
    using Floats = float __attribute__((vector_size(kLineBytes)));
    const InputBlock& in = *product_.input(row, run);
    for (size_t column = 0; column < product_.panels * kPanelWidth; column += kPanelWidth) {
      float* out = product_.out.row(row) + column;
      Integers sum;
      Floats scales;
      Floats total{};
      std::memcpy(&sum, sums + column, sizeof sum);
      std::memcpy(&scales, &product_.slice.scales[run / product_.runs_a_scale][column], sizeof scales);
      if (!product_.overwrites || run > 0) std::memcpy(&total, out, sizeof total);
      total += __builtin_convertvector(sum + in.minus_128_sums, Floats) * (scales * in.scale);
      std::memcpy(out, &total, sizeof total);
    }
  }

  const UnitProduct product_;
  Amx amx_;
  size_t rows_ = 0;  // that the tiles are configured for
};

}  // namespace nightbench
