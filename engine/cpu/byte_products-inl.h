// Integer dot products for quantized GEMMs: each 32-bit lane sums four products of bytes. The oldest
// supported Highway has no such operation, so it is written here for each instruction set.
#if defined(NIGHTBENCH_BYTE_PRODUCTS_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef NIGHTBENCH_BYTE_PRODUCTS_INL
#undef NIGHTBENCH_BYTE_PRODUCTS_INL
#else
#define NIGHTBENCH_BYTE_PRODUCTS_INL
#endif

#include <type_traits>

#include "engine/cpu/vectors-inl.h"
#if HWY_ARCH_ARM_A64
#include "engine/cpu/units/arm_encoding.h"
#endif

HWY_BEFORE_NAMESPACE();
namespace nightbench::HWY_NAMESPACE {

// Each 32-bit lane belongs to one output, and holds four of that output's weights, or a sum of products.
using Counts = hn::RebindToSigned<Floats>;  // Highway's tag for int32 lanes
using Quads = hn::Vec<Counts>;              // a vector of those lanes

HWY_INLINE Quads each_byte(int value) {
  return hn::Set(Counts(), static_cast<int32_t>(static_cast<uint32_t>(value) * 0x01010101U));
}

// A `Dots` is an instruction that adds four products of bytes to each lane. The inputs are signed, and so are
// the weights unless it is mixed. Highway's targets lack these features, so each is written in assembly.
// OwnDots is what every CPU of this target has, and ExtraDots what Extensions::has_dots stands for.
struct NoDots {
  static constexpr bool kIsMixed = false;
};

#if HWY_ARCH_X86 && (HWY_TARGET <= HWY_AVX3_DL || HWY_TARGET == HWY_AVX2)

struct ExtraDots {
  static constexpr bool kIsMixed = true;
  static HWY_INLINE Quads add(Quads sums, Quads weights, Quads inputs) {
#if HWY_TARGET == HWY_AVX2
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums.raw) : "x"(weights.raw), "x"(inputs.raw));
#else
    asm("vpdpbusd %2, %1, %0" : "+v"(sums.raw) : "v"(weights.raw), "v"(inputs.raw));
#endif
    return sums;
  }
};
using OwnDots = std::conditional_t<HWY_TARGET == HWY_AVX2, NoDots, ExtraDots>;

#elif HWY_ARCH_ARM_A64 && HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128

struct ExtraDots {
  static constexpr bool kIsMixed = false;
  static HWY_INLINE Quads add(Quads sums, Quads weights, Quads inputs) {
#ifdef __ARM_FEATURE_DOTPROD
    return Quads(vdotq_s32(sums.raw, vreinterpretq_s8_s32(weights.raw), vreinterpretq_s8_s32(inputs.raw)));
#else
    asm(NIGHTBENCH_SDOT : "+w"(sums.raw) : "w"(weights.raw), "w"(inputs.raw));
    return sums;
#endif
  }
};
#ifdef __ARM_FEATURE_DOTPROD
using OwnDots = ExtraDots;
#else
using OwnDots = NoDots;
#endif

#else

using OwnDots = NoDots;
using ExtraDots = NoDots;

#endif

// Sums up to 32 weights per output: call begin(), then add() with prepare(weights) for each group of four,
// counting those from 0, then end(). With 8 Bits the weights are signed, and with 4 to 6 they are unsigned
// codes of at most that many bits. Both begin() and end() take the `correction` for what the codes have had
// added. For 8 Bits that is -128 times the inputs' sum, which only begin() reads, and only where the
// instruction is mixed.
template <int Bits, class Dots>
struct ByteProducts {
  using Weights = Quads;
  using Sums = Quads;
  static HWY_INLINE Quads& latest(Sums& sums, size_t /*group*/) { return sums; }
  static HWY_INLINE Quads begin(int32_t correction) {
    return hn::Set(Counts(), Bits == 8 && !Dots::kIsMixed ? 0 : correction);
  }
  static HWY_INLINE Weights prepare(Quads weights) {
    return Bits == 8 && Dots::kIsMixed ? hn::Xor(weights, each_byte(128)) : weights;
  }
  static HWY_INLINE Quads add(Quads sums, Weights weights, Quads inputs, size_t /*group*/) {
    return Dots::add(sums, weights, inputs);
  }
  static HWY_INLINE Quads end(Quads sums, int32_t /*correction*/) { return sums; }
};

template <int Bits>
struct ByteProducts<Bits, NoDots> {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_SSE4

#if HWY_TARGET <= HWY_AVX3
#define NIGHTBENCH_X86(name) _mm512_##name
#elif HWY_TARGET <= HWY_AVX2
#define NIGHTBENCH_X86(name) _mm256_##name
#else
#define NIGHTBENCH_X86(name) _mm_##name
#endif

  // maddubs multiplies unsigned bytes by signed bytes, and adds each pair of products in 16 bits. Eight
  // groups of 4-bit codes fit in those, 8 * 2 * 15 * 127, or four of 5 bits, or two of 6. An int8 pair fits
  // only if the unsigned side is the weights' magnitudes, so the weights' signs move to the inputs.
  static constexpr size_t kChain = Bits == 8 ? 1 : 128 >> Bits;
  struct Sums {
    Quads pairs, words;
  };
  // What was last written before this group.
  static HWY_INLINE Quads& latest(Sums& sums, size_t group) {
    return Bits > 4 && group % kChain == 0 ? sums.words : sums.pairs;
  }
  struct Weights {
    Quads magnitudes, signs;
  };
  static HWY_INLINE Sums begin(int32_t /*correction*/) { return {hn::Zero(Counts()), hn::Zero(Counts())}; }
  static HWY_INLINE Weights prepare(Quads weights) {
    return {Bits == 8 ? Quads{NIGHTBENCH_X86(abs_epi8)(weights.raw)} : weights, weights};
  }
  static HWY_INLINE Quads join_pairs(Quads pairs) {
    return Quads{NIGHTBENCH_X86(madd_epi16)(pairs.raw, NIGHTBENCH_X86(set1_epi16)(1))};
  }
  static HWY_INLINE Quads with_signs(Quads inputs, Quads signs) {
#if HWY_TARGET <= HWY_AVX3
    return Quads{
        _mm512_mask_sub_epi8(inputs.raw, _mm512_movepi8_mask(signs.raw), _mm512_setzero_si512(), inputs.raw)};
#else
    return Quads{NIGHTBENCH_X86(sign_epi8)(inputs.raw, signs.raw)};
#endif
  }
  static HWY_INLINE Sums add(Sums sums, Weights weights, Quads inputs, size_t group) {
    if (Bits == 8) inputs = with_signs(inputs, weights.signs);
    const Quads pairs{NIGHTBENCH_X86(maddubs_epi16)(weights.magnitudes.raw, inputs.raw)};
    sums.pairs = group % kChain == 0 ? pairs : Quads{NIGHTBENCH_X86(add_epi16)(sums.pairs.raw, pairs.raw)};
    // Without these barriers, g++ puts all of a block's additions last, and spills their terms.
    if (Bits > 4 && (group + 1) % kChain == 0) {
      sums.words = hn::Add(sums.words, join_pairs(sums.pairs));
      asm("" : "+v"(sums.words.raw));
    } else {
      asm("" : "+v"(sums.pairs.raw));
    }
    return sums;
  }
  static HWY_INLINE Quads end(Sums sums, int32_t correction) {
    if (Bits == 8) return sums.words;
    return hn::Add(Bits == 4 ? join_pairs(sums.pairs) : sums.words, hn::Set(Counts(), correction));
  }

#undef NIGHTBENCH_X86

#else

  using Weights = Quads;
  using Sums = Quads;
  static HWY_INLINE Quads& latest(Sums& sums, size_t /*group*/) { return sums; }
  static HWY_INLINE Quads begin(int32_t correction) { return hn::Set(Counts(), Bits == 8 ? 0 : correction); }
  static HWY_INLINE Weights prepare(Quads weights) { return weights; }
  static HWY_INLINE Quads add(Quads sums, Weights weights, Quads inputs, size_t /*group*/) {
#if HWY_ARCH_ARM_A64 && HWY_TARGET != HWY_SCALAR && HWY_TARGET != HWY_EMU128
    const int8x16_t a = vreinterpretq_s8_s32(weights.raw);
    const int8x16_t b = vreinterpretq_s8_s32(inputs.raw);
    return Quads(
        vpadalq_s16(sums.raw, vpaddq_s16(vmull_s8(vget_low_s8(a), vget_low_s8(b)), vmull_high_s8(a, b))));
#else
    for (int shift = 0; shift < 32; shift += 8) {
      const Quads a = hn::ShiftRight<24>(hn::ShiftLeftSame(weights, shift));
      sums = hn::Add(sums, hn::Mul(a, hn::ShiftRight<24>(hn::ShiftLeftSame(inputs, shift))));
    }
    return sums;
#endif
  }
  static HWY_INLINE Quads end(Quads sums, int32_t /*correction*/) { return sums; }

#endif
};

}  // namespace nightbench::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
