// Unpacks a run of 32 weights for a vector's worth of outputs, from a quantized panel (see kernels.h). This
// is read_run() of engine/model/blocks.h, with a row in each lane.
#if defined(NIGHTBENCH_BLOCK_RUNS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef NIGHTBENCH_BLOCK_RUNS_INL
#undef NIGHTBENCH_BLOCK_RUNS_INL
#else
#define NIGHTBENCH_BLOCK_RUNS_INL
#endif

#include "engine/cpu/byte_products-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nightbench::HWY_NAMESPACE {

// The form that a type's runs are multiplied in. A weight is scale * (code - zero) - offset.
template <int CodeBits, size_t ScaleCount, bool HasOffsets, class Dots>
struct Coding {
  using Bytes = ByteProducts<CodeBits, Dots>;
  static constexpr size_t kScales = ScaleCount;  // for each run
  static constexpr bool kHasOffsets = HasOffsets;

  // With no offsets, signed codes have a zero of 0, and unsigned ones of 32.
  static HWY_INLINE int32_t correction(const InputBlock& in, size_t part) {
    if (HasOffsets) return 0;
    return CodeBits == 8 ? in.minus_128_sums : in.minus_32_half_sums[part];
  }
  static HWY_INLINE float scaled_sum(const InputBlock& in, size_t part) {
    return ScaleCount == 1 ? in.scaled_sum : in.scaled_half_sums[part];
  }
};

constexpr bool is_looked_up(WeightType type) {
  return type == WeightType::iq4_nl || type == WeightType::iq4_xs || type == WeightType::mxfp4;
}
constexpr bool has_zero_of_32(WeightType type) {
  return type == WeightType::q3_k || type == WeightType::q6_k;
}
constexpr int code_bits(WeightType type) {
  if (is_looked_up(type)) return 8;
  return has_zero_of_32(type) ? 6 : std::max(4, static_cast<int>(block_layout(type).bits));
}

template <WeightType Type, class Dots = OwnDots>
using CodingOf = Coding<code_bits(Type), scales_half_runs(Type) ? 2 : 1,
                        !is_looked_up(Type) && !has_zero_of_32(Type), Dots>;

// A strip is the kLanes outputs of a panel from `lane` on.
template <WeightType Type>
class StripRun {
 public:
  static constexpr BlockLayout kLayout = block_layout(Type);
  static constexpr size_t kRunsABlock = kLayout.weights / kQuantBlock;

  HWY_INLINE StripRun(const std::byte* panel, size_t lane, size_t block, size_t run = 0)
      : header_(panel + panel_header_offset(kLayout, block) +
                lane * std::min<size_t>(kLayout.header_bytes, 2)),
        words_(panel + panel_words_offset(kLayout, block) + lane * 4),
        run_(static_cast<int>(run)) {}

  // Another run of the same block.
  HWY_INLINE StripRun at(size_t run) const {
    StripRun other = *this;
    other.run_ = static_cast<int>(run);
    return other;
  }
  HWY_INLINE const std::byte* line(size_t index) const { return words_ + index * kLineBytes; }

  // Of the weights from 4 * `group` on.
  HWY_INLINE Quads codes(int group) const {
    using enum WeightType;
    const int r = run_;
    if constexpr (Type == q4_1) return nibbles(0, group);
    // PackedWeights has moved these types' fifth bits, so that bit g of byte i belongs to weight 4 g + i.
    if constexpr (Type == q5_0 || Type == q5_1) return hn::Or(nibbles(1, group), moved(0, group, 4, 1));
    if constexpr (Type == q2_k) return moved(4 + r / 4 * 8 + group, r % 4 * 2, 0, 2);
    if constexpr (Type == q3_k) {
      return hn::Add(hn::Or(moved(8 + r / 4 * 8 + group, r % 4 * 2, 0, 2), moved(group, r, 2, 1)),
                     each_byte(28));
    }
    if constexpr (Type == q4_k) return moved(3 + r / 2 * 8 + group, r % 2 * 4, 0, 4);
    if constexpr (Type == q5_k)
      return hn::Or(moved(11 + r / 2 * 8 + group, r % 2 * 4, 0, 4), moved(3 + group, r, 4, 1));
    if constexpr (Type == q6_k) {
      return hn::Or(moved(r / 4 * 16 + r % 2 * 8 + group, r / 2 % 2 * 4, 0, 4),
                    moved(32 + r / 4 * 8 + group, r % 4 * 2, 4, 2));
    }
    if constexpr (Type == iq4_nl) return look_up(nibbles(0, group), kIq4LowLevels, kIq4HighLevels);
    if constexpr (Type == iq4_xs) return look_up(nibbles(1 + 4 * r, group), kIq4LowLevels, kIq4HighLevels);
    if constexpr (Type == mxfp4) return look_up(nibbles(0, group), kFp4LowLevels, kFp4HighLevels);
  }

  // `part` is the half of the run, for a type with two scales.
  HWY_INLINE Vector scale(int part) const {
    using enum WeightType;
    const int half = 2 * run_ + part;
    if constexpr (Type == q2_k) {
      return times(0, field(half, 0, 4));
    } else if constexpr (Type == q3_k) {
      return times(0,
                   around_32(field(96 + half % 8, half / 8 * 4, 4), field(104 + half % 4, half / 4 * 2, 2)));
    } else if constexpr (Type == q4_k || Type == q5_k) {
      return times(0, six_bits(0));
    } else if constexpr (Type == q6_k) {
      return times(0, hn::ShiftRight<24>(hn::ShiftLeftSame(word(48 + half / 4), 24 - half % 4 * 8)));
    } else if constexpr (Type == iq4_xs) {
      const Quads high =
          hn::ShiftRightSame(widened(reinterpret_cast<const uint16_t*>(header_) + kPanelWidth), 2 * run_);
      return times(0, around_32(field(run_ / 2, run_ % 2 * 4, 4), hn::And(high, hn::Set(Counts(), 3))));
    } else if constexpr (Type == mxfp4) {
      // 2^(byte - 128). The two that would be subnormal become zero, which no sum in fp32 can tell.
      const Quads byte = widened(reinterpret_cast<const uint8_t*>(header_));
      return hn::BitCast(Floats(),
                         hn::ShiftLeft<23>(hn::Max(hn::Sub(byte, hn::Set(Counts(), 1)), hn::Zero(Counts()))));
    } else {
      return header(0);
    }
  }

  HWY_INLINE Vector offset(int part) const {
    using enum WeightType;
    if constexpr (Type == q2_k) return times(1, field(2 * run_ + part, 4, 4));
    if constexpr (Type == q4_k || Type == q5_k) return times(1, six_bits(1));
    return Type == q5_0 ? hn::Mul(header(0), splat(16)) : hn::Neg(header(1));
  }

 private:
  template <class T>
  static HWY_INLINE Quads widened(const T* values) {
    return hn::PromoteTo(Counts(), hn::LoadU(hn::Rebind<T, Counts>(), values));
  }
  static HWY_INLINE Quads around_32(Quads low, Quads high) {
    return hn::Sub(hn::Or(low, hn::ShiftLeft<4>(high)), hn::Set(Counts(), 32));
  }
  static HWY_INLINE Quads look_up(Quads codes, uint64_t low, uint64_t high) {
#if HWY_TARGET == HWY_SCALAR
    uint32_t found = 0;
    for (int shift = 0; shift < 32; shift += 8) {
      const int code = hn::GetLane(codes) >> shift & 15;
      found |= static_cast<uint32_t>((code < 8 ? low : high) >> code % 8 * 8 & 255) << shift;
    }
    return hn::Set(Counts(), static_cast<int32_t>(found));
#else
    alignas(16) const int32_t table[] = {static_cast<int32_t>(low), static_cast<int32_t>(low >> 32),
                                         static_cast<int32_t>(high), static_cast<int32_t>(high >> 32)};
    return hn::TableLookupBytes(hn::LoadDup128(Counts(), table), codes);
#endif
  }

  HWY_INLINE Quads word(int index) const {
    return hn::LoadU(Counts(),
                     reinterpret_cast<const int32_t*>(words_ + static_cast<size_t>(index) * kLineBytes));
  }
  // In each byte of a word, the `count` bits from bit `from` on, at bit `to`.
  HWY_INLINE Quads moved(int index, int from, int to, int count) const {
    const Quads bits = word(index);
    const Quads shifted = from == to  ? bits
                          : from > to ? hn::ShiftRightSame(bits, from - to)
                                      : hn::ShiftLeftSame(bits, to - from);
    return hn::And(shifted, each_byte(((1 << count) - 1) << to));
  }
  HWY_INLINE Quads nibbles(int first, int group) const {
    return moved(first + group % 4, group / 4 * 4, 0, 4);
  }
  // Some bits of one byte of the words, as a number.
  HWY_INLINE Quads field(int byte, int from, int count) const {
    return hn::And(hn::ShiftRightSame(word(byte / 4), byte % 4 * 8 + from),
                   hn::Set(Counts(), (1 << count) - 1));
  }
  HWY_INLINE Quads six_bits(int side) const {
    if (run_ < 4) return field(4 * side + run_, 0, 6);
    return hn::Or(field(4 + run_, 4 * side, 4), hn::ShiftLeft<4>(field(4 * side + run_ - 4, 6, 2)));
  }
  HWY_INLINE Vector header(size_t index) const {
    return load(reinterpret_cast<const Half*>(header_) + index * kPanelWidth);
  }
  HWY_INLINE Vector times(size_t index, Quads factor) const {
    return hn::Mul(header(index), hn::ConvertTo(Floats(), factor));
  }

  const std::byte* header_;
  const std::byte* words_;
  int run_;  // within the block
};

}  // namespace nightbench::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
