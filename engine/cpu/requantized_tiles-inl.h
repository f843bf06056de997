// A product of many rows with K-quants, where the CPU has VNNI or a matrix unit. Scaling each run's sums
// takes 3 multiplications beside its 8 dot products. So a slice is rounded to 8 bits under one scale for each
// 256 weights, as its inputs are, and the scaling all but vanishes. See docs/engines.md#gguf for the error
// that this adds.
#if defined(NIGHTBENCH_REQUANTIZED_TILES_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef NIGHTBENCH_REQUANTIZED_TILES_INL
#undef NIGHTBENCH_REQUANTIZED_TILES_INL
#else
#define NIGHTBENCH_REQUANTIZED_TILES_INL
#endif

#include "engine/cpu/block_tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nightbench::HWY_NAMESPACE {

// Where a pair of strips is requantized to: codes of 8 bits around 128, [runs][8][width], and a scale for
// each block of 256, [blocks][width].
struct StripsOut {
  int32_t* codes;
  float* scales;
  size_t width;
};

template <class Dots>
struct RequantizedSlice {
  static constexpr size_t kRows = 6;        // of a tile. With 16 registers, its totals live on the stack
  static constexpr size_t kFewestRows = 1;  // which only an expert can have

  alignas(kLineBytes) int32_t codes[kSliceRuns][8][kStrips * kLanes];
  alignas(kLineBytes) float scales[kSliceRuns / 8][kStrips * kLanes];
  size_t first = 0;
  size_t count = 0;
};

// Each byte becomes (code * slope + intercept) / 256, worked out in 16 bits for the even bytes and for the
// odd.
template <WeightType Type, class Lanes = Counts>
HWY_NOINLINE void requantize(const StripPair& pair, size_t first, size_t count, StripsOut out) {
  using Coded = CodingOf<Type>;
  constexpr int kParts = 8 * Coded::kScales;
  constexpr int kGroups = 8 / Coded::kScales;
  constexpr float kLowest = Coded::kHasOffsets ? 0 : 32 - (1 << (block_layout(Type).bits - 1));
  constexpr float kHighest = kLowest + (1 << block_layout(Type).bits) - 1;
  const hn::Repartition<uint16_t, Lanes> shorts;  // which a target without vectors lacks
  const auto twice = [&](Vector value) HWY_ATTR {
    const Quads low = hn::And(hn::NearestInt(value), hn::Set(Counts(), 0xFFFF));
    return hn::BitCast(shorts, hn::Or(low, hn::ShiftLeft<16>(low)));
  };
  for (size_t s = 0; s < kStrips; ++s) {
    const std::byte* panel = pair.panels[s];
    const size_t lane = pair.lane(s);
    for (size_t done = 0; done < count; done += 8) {
      Vector scales[kParts];
      Vector offsets[kParts];
      Vector largest = splat(1e-30F);
      HWY_UNROLL(16) for (int part = 0; part < kParts; ++part) {
        const StripRun<Type> unpacker(panel, lane, (first + done) / 8, part / Coded::kScales);
        scales[part] = unpacker.scale(part % Coded::kScales);
        offsets[part] =
            Coded::kHasOffsets ? unpacker.offset(part % Coded::kScales) : hn::Mul(scales[part], splat(32));
        largest =
            hn::Max(largest, hn::Max(hn::Abs(hn::MulSub(scales[part], splat(kLowest), offsets[part])),
                                     hn::Abs(hn::MulSub(scales[part], splat(kHighest), offsets[part]))));
      }
      // The last term keeps a NaN of the block's header, which Max() may drop.
      store(hn::MulAdd(largest, splat(1 / 127.0F), hn::Mul(hn::Add(scales[0], offsets[0]), splat(0))),
            out.scales + done / 8 * out.width + s * kLanes);
      const Vector inverse = hn::Div(splat(127 * 256), largest);
      HWY_UNROLL(16) for (int part = 0; part < kParts; ++part) {
        const StripRun<Type> unpacker(panel, lane, (first + done) / 8, part / Coded::kScales);
        const auto slope = twice(hn::Mul(scales[part], inverse));
        const auto intercept = twice(hn::NegMulAdd(offsets[part], inverse, splat(128.5F * 256)));
        HWY_UNROLL(8) for (int index = 0; index < kGroups; ++index) {
          const int group = part % Coded::kScales * kGroups + index;
          const auto codes = hn::BitCast(shorts, unpacker.codes(group));
          const auto even = hn::Add(hn::Mul(hn::And(codes, hn::Set(shorts, 0xFF)), slope), intercept);
          const auto odd = hn::Add(hn::Mul(hn::ShiftRight<8>(codes), slope), intercept);
          hn::Store(
              hn::BitCast(Counts(), hn::Or(hn::ShiftRight<8>(even), hn::And(odd, hn::Set(shorts, 0xFF00)))),
              Counts(), out.codes + ((done + part / Coded::kScales) * 8 + group) * out.width + s * kLanes);
        }
      }
    }
  }
}

template <WeightType Type, class Dots>
void requantize_slice(const StripPair& pair, RequantizedSlice<Dots>& slice) {
  requantize<Type>(pair, slice.first, slice.count,
                   {&slice.codes[0][0][0], &slice.scales[0][0], kStrips * kLanes});
}

template <size_t RowCount, class Dots>
HWY_NOINLINE void multiply_tile(const Product& product, const StripPair& pair,
                                const RequantizedSlice<Dots>& slice, size_t row, Upcoming& upcoming) {
  using Bytes = ByteProducts<6, Dots>;
  const size_t stride = input_stride(product.depth);
  const InputBlock* in = product.quantized + row * stride + slice.first;
  Upcoming ahead = upcoming;
  Vector totals[RowCount][kStrips];
  begin_tile(totals, product, pair, row);
  for (size_t first = 0, count = slice.count; first < count; first += 8) {
    Quads sums[RowCount][kStrips];
    HWY_UNROLL(12)
    for (size_t i = 0; i < RowCount * kStrips; ++i)
      sums[i / kStrips][i % kStrips] = Bytes::begin(in[i / kStrips * stride].minus_128_sums);
    HWY_UNROLL(1) for (size_t run = first; run < first + 8; ++run, ++in) {
      ahead.fetch();
      HWY_UNROLL(8) for (size_t group = 0; group < 8; ++group) {
        const Quads codes[kStrips] = {hn::Load(Counts(), slice.codes[run][group]),
                                      hn::Load(Counts(), slice.codes[run][group] + kLanes)};
        HWY_UNROLL(6) for (size_t r = 0; r < RowCount; ++r) {
          const Quads inputs = group_of(in[r * stride], group);
          HWY_UNROLL(2)
          for (size_t s = 0; s < kStrips; ++s)
            sums[r][s] = Bytes::add(sums[r][s], Bytes::prepare(codes[s]), inputs, group);
        }
      }
    }
    HWY_UNROLL(12) for (size_t i = 0; i < RowCount * kStrips; ++i) {
      const size_t r = i / kStrips;
      const size_t s = i % kStrips;
      totals[r][s] =
          hn::MulAdd(hn::ConvertTo(Floats(), sums[r][s]),
                     hn::Mul(load(slice.scales[first / 8] + s * kLanes), splat((in - 1)[r * stride].scale)),
                     totals[r][s]);
    }
  }
  upcoming = ahead;
  HWY_UNROLL(6)
  for (size_t r = 0; r < RowCount; ++r) write_row(totals[r], product, pair, row + r, slice.first == 0);
}

}  // namespace nightbench::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
