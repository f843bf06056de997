// One tile of a matrix product with Q8_0 or Q4_0 panels (see kernels.h), and the quantizing of its inputs.
#if defined(NIGHTBENCH_QUANTIZED_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef NIGHTBENCH_QUANTIZED_INL
#undef NIGHTBENCH_QUANTIZED_INL
#else
#define NIGHTBENCH_QUANTIZED_INL
#endif

#include <algorithm>
#include <cstring>

#include "engine/cpu/byte_products-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nightbench::HWY_NAMESPACE {

template <int Bits, class Dots>
struct QuantizedTiles {
  // Each integer sum has a total beside it, which with only 16 registers lives on the stack.
  static constexpr size_t kSumVectors = kLanes == 16 ? 12 : kSums * 2 / 3;
  static constexpr size_t kRows = std::clamp<size_t>(kSumVectors / kVectorsAPanel, 1, 6);

  static constexpr BlockLayout kLayout = block_layout(Bits == 8 ? WeightType::q8_0 : WeightType::q4_0);

  static size_t panel_bytes(size_t depth) {
    return panel_words_offset(kLayout, divide_up(depth, kQuantBlock));
  }

  template <size_t RowCount, size_t PanelCount>
  static HWY_NOINLINE void run(const Tile& tile) {
    constexpr size_t kWide = PanelCount * kVectorsAPanel;
    Vector totals[RowCount][kWide];
    const std::byte* panels[PanelCount];
    HWY_UNROLL(16) for (size_t i = 0; i < RowCount * kWide; ++i) totals[i / kWide][i % kWide] = splat(0);
    HWY_UNROLL(4) for (size_t p = 0; p < PanelCount; ++p) panels[p] = tile.panel(p);

    const size_t blocks = tile.blocks;
    for (size_t block = 0, end = divide_up(tile.depth, kQuantBlock); block < end; ++block) {
      const InputBlock* in = tile.quantized + block;
      HWY_UNROLL(4)
      for (size_t p = 0; p < PanelCount; ++p) prefetch_past(panels[p] + panel_header_offset(kLayout, block));
      typename Bytes::Sums sums[RowCount][kWide];
      HWY_UNROLL(16)
      for (size_t i = 0; i < RowCount * kWide; ++i)
        sums[i / kWide][i % kWide] = Bytes::begin(Bits == 8 ? in[i / kWide * blocks].minus_128_sums
                                                            : in[i / kWide * blocks].minus_8_sums);
      HWY_UNROLL(4) for (size_t group = 0; group < 4; ++group) {
        const size_t low = panel_words_offset(kLayout, block) + group * kLineBytes;
        add_group<0>(sums, panels, low, in, blocks, group);
        add_group<4>(sums, panels, low + (Bits - 4) * kLineBytes, in, blocks, group + 4);
      }
      HWY_UNROLL(16) for (size_t v = 0; v < kWide; ++v) {
        const std::byte* stored = panels[v / kVectorsAPanel] + panel_header_offset(kLayout, block);
        const Vector scales = load(reinterpret_cast<const Half*>(stored) + v % kVectorsAPanel * kLanes);
        HWY_UNROLL(8) for (size_t r = 0; r < RowCount; ++r) {
          totals[r][v] =
              hn::MulAdd(hn::ConvertTo(Floats(), Bytes::end(sums[r][v], in[r * blocks].minus_8_sums)),
                         hn::Mul(scales, splat(in[r * blocks].scale)), totals[r][v]);
        }
      }
    }
    finish(totals, tile);
  }

 private:
  using Bytes = ByteProducts<Bits, Dots>;

  // The weights lie at `offset` in each panel; int4's, in the nibbles from bit Shift.
  template <int Shift, size_t RowCount, size_t Wide>
  static HWY_INLINE void add_group(typename Bytes::Sums (&sums)[RowCount][Wide],
                                   const std::byte* const* panels, size_t offset, const InputBlock* in,
                                   size_t stride, size_t group) {
    typename Bytes::Weights weights[Wide];
    HWY_UNROLL(16) for (size_t v = 0; v < Wide; ++v) {
      const auto* line = reinterpret_cast<const int32_t*>(panels[v / kVectorsAPanel] + offset);
      if (v % kVectorsAPanel == 0 && (Bits == 8 || Shift == 0)) prefetch_past(line);
      const Quads stored = hn::LoadU(Counts(), line + v % kVectorsAPanel * kLanes);
      weights[v] = Bytes::prepare(Bits == 8 ? stored
                                            : hn::And(Shift == 0 ? stored : hn::ShiftRight<4>(stored),
                                                      hn::Set(Counts(), 0x0F0F0F0F)));
    }
    HWY_UNROLL(8) for (size_t r = 0; r < RowCount; ++r) {
      int32_t quad = 0;
      std::memcpy(&quad, &in[r * stride].values[4 * group], sizeof quad);
      const Quads inputs = hn::Set(Counts(), quad);
      HWY_UNROLL(16)
      for (size_t v = 0; v < Wide; ++v) sums[r][v] = Bytes::add(sums[r][v], weights[v], inputs, group);
    }
  }
};

// As integers, magnitudes order the same way, and NaN comes out on top.
HWY_INLINE float step_for(const float* values, size_t count) {
  Quads largest = hn::Zero(Counts());
  for (size_t i = 0; i < count; i += kLanes)
    largest = hn::Max(largest, hn::BitCast(Counts(), hn::Abs(load(values + i))));
  return std::bit_cast<float>(hn::GetLane(hn::MaxOfLanes(Counts(), largest))) / 127;
}

// Stores a vector's worth of values as bytes, and returns them.
HWY_INLINE Quads round_to_bytes(const float* values, Vector inverse, int8_t* out) {
  const hn::Rebind<int8_t, Floats> bytes;
  const Quads nearest =
      hn::Min(hn::Max(hn::NearestInt(hn::Mul(load(values), inverse)), hn::Set(Counts(), -127)),
              hn::Set(Counts(), 127));
  hn::StoreU(hn::DemoteTo(bytes, nearest), bytes, out);
  return nearest;
}

// The block's sums, once its values and its scale are there.
HWY_INLINE void add_sums(Quads low, Quads high, InputBlock& out) {
  // Each half's sum fits in 16 bits, so one reduction gives both.
  const int32_t both = hn::GetLane(hn::SumOfLanes(Counts(), hn::Add(low, hn::ShiftLeft<16>(high))));
  const int32_t first = static_cast<int16_t>(both);
  const int32_t second = (both - first) >> 16;
  out.minus_32_half_sums = {-32 * first, -32 * second};
  out.scaled_half_sums = {out.scale * static_cast<float>(first), out.scale * static_cast<float>(second)};
  out.scaled_sum = out.scale * static_cast<float>(first + second);
  out.minus_8_sums = -8 * (first + second);
  out.minus_128_sums = -128 * (first + second);
}

HWY_INLINE void round_block(const float* run, float step, InputBlock& out) {
  const Vector inverse = splat(step != 0 ? 1 / step : 0);
  Quads sums[2] = {hn::Zero(Counts()), hn::Zero(Counts())};
  for (size_t i = 0; i < kQuantBlock; i += kLanes)
    sums[i / 16] = hn::Add(sums[i / 16], round_to_bytes(run + i, inverse, &out.values[i]));
  out.scale = step;
  add_sums(sums[0], sums[1], out);
}

// Gives the same values as quantize_inputs() of engine/model/quantization.h.
inline void quantize(const float* in, size_t count, InputBlock* out) {
  // The scales come first, so that no block waits for its own divisions.
  const size_t whole = count / kQuantBlock;
  for (size_t i = 0; i < whole; ++i) out[i].scale = step_for(in + i * kQuantBlock, kQuantBlock);
  for (size_t i = 0; i < whole; ++i) round_block(in + i * kQuantBlock, out[i].scale, out[i]);
  if (count % kQuantBlock == 0) return;
  float padded[kQuantBlock] = {};
  std::copy(in + whole * kQuantBlock, in + count, padded);
  round_block(padded, step_for(padded, kQuantBlock), out[whole]);
}

inline void round_to_bf16(const float* in, size_t count, InputBlock* out) {
  auto* rounded = reinterpret_cast<BFloat16*>(out);
  for (size_t i = 0; i < count; ++i) rounded[i] = narrow<BFloat16>(in[i]);
  std::fill(rounded + count, rounded + round_up(count, kQuantBlock), BFloat16{});
}

inline void quantize_sharing_scales(const float* in, size_t count, InputBlock* out) {
  constexpr size_t kShared = 256;
  for (; count > 0; count -= kShared, in += kShared, out += kShared / kQuantBlock) {
    const float step = step_for(in, kShared);
    for (size_t i = 0; i < kShared / kQuantBlock; ++i) round_block(in + i * kQuantBlock, step, out[i]);
    for (size_t i = 1; i < kShared / kQuantBlock; ++i) out->minus_128_sums += out[i].minus_128_sums;
  }
}

}  // namespace nightbench::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
