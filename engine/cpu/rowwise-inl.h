// Kernels over one row of any length. A scalar loop takes what is left after the last whole vector.
#if defined(NIGHTBENCH_ROWWISE_INL) == defined(HWY_TARGET_TOGGLE)
#ifdef NIGHTBENCH_ROWWISE_INL
#undef NIGHTBENCH_ROWWISE_INL
#else
#define NIGHTBENCH_ROWWISE_INL
#endif

#include <algorithm>
#include <cmath>
#include <limits>
#include <numbers>

#include "engine/cpu/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace nightbench::HWY_NAMESPACE {

// exp of anything lower is flushed to zero: subnormal results are very slow on some CPUs.
constexpr float kLowestExponent = -80;

// exp(x) for x within 87 of zero, as 2^n exp(r) with |r| <= ln(2) / 2. Taylor's series to r^7 is then exact
// to the last place.
HWY_INLINE Vector exponential(Vector x) {
  const hn::RebindToSigned<Floats> integers;
  const auto power = hn::NearestInt(hn::Mul(x, splat(std::numbers::log2e_v<float>)));
  const Vector n = hn::ConvertTo(Floats(), power);
  // ln(2) in two parts, of which the first times n is exact.
  constexpr float kHigh = 0x1.62ep-1F;
  constexpr auto kLow = static_cast<float>(std::numbers::ln2 - double{kHigh});
  const Vector r = hn::NegMulAdd(n, splat(kLow), hn::NegMulAdd(n, splat(kHigh), x));
  Vector sum = splat(1.0F / 5040);
  HWY_UNROLL(7)
  for (const float term : {1.0F / 720, 1.0F / 120, 1.0F / 24, 1.0F / 6, 0.5F, 1.0F, 1.0F})
    sum = hn::MulAdd(sum, r, splat(term));
  return hn::Mul(sum, hn::BitCast(Floats(), hn::ShiftLeft<23>(hn::Add(power, hn::Set(integers, 127)))));
}

inline void normalize(const float* in, float* out, size_t count, const float* scale, const float* bias,
                      float epsilon) {
  const size_t whole = count / kLanes * kLanes;
  float mean = 0;
  if (bias != nullptr) {
    Vector sums = splat(0);
    for (size_t i = 0; i < whole; i += kLanes) sums = hn::Add(sums, load(in + i));
    mean = sum_of(sums);
    for (size_t i = whole; i < count; ++i) mean += in[i];
    mean /= static_cast<float>(count);
  }
  Vector squares = splat(0);
  for (size_t i = 0; i < whole; i += kLanes) {
    const Vector centred = hn::Sub(load(in + i), splat(mean));
    squares = hn::MulAdd(centred, centred, squares);
  }
  float total = sum_of(squares);
  for (size_t i = whole; i < count; ++i) total += (in[i] - mean) * (in[i] - mean);
  const float inverse = 1 / std::sqrt(total / static_cast<float>(count) + epsilon);
  for (size_t i = 0; i < whole; i += kLanes) {
    const Vector unit = hn::Mul(hn::Sub(load(in + i), splat(mean)), splat(inverse));
    store(hn::MulAdd(unit, load(scale + i), bias != nullptr ? load(bias + i) : splat(0)), out + i);
  }
  for (size_t i = whole; i < count; ++i)
    out[i] = (in[i] - mean) * inverse * scale[i] + (bias != nullptr ? bias[i] : 0);
}

HWY_INLINE Vector one_plus_exponential(Vector x) {
  return hn::Add(splat(1),
                 exponential(hn::Min(hn::Max(x, splat(kLowestExponent)), splat(-kLowestExponent / 2))));
}

// Each comparison keeps a NaN, which Min() and Max() may drop.
HWY_INLINE Vector at_most(Vector x, Vector limit) { return hn::IfThenElse(hn::Gt(x, limit), limit, x); }
HWY_INLINE Vector with_nan_of(Vector x, Vector result) { return hn::IfThenElse(hn::Eq(x, x), result, x); }

HWY_INLINE Vector activated(const Activation& activation, Vector x, Vector factor) {
  const Vector limit = splat(activation.limit);
  switch (activation.kind) {
    case Activation::Kind::silu: return hn::Mul(hn::Div(x, one_plus_exponential(hn::Neg(x))), factor);
    case Activation::Kind::gelu_tanh: {  // 1 + tanh(u) = 2 sigmoid(2 u)
      constexpr float kSlope = 1.5957691216F;
      const Vector exponent =
          hn::Mul(x, hn::MulAdd(hn::Mul(x, splat(-0.044715F * kSlope)), x, splat(-kSlope)));
      return hn::Mul(hn::Div(x, one_plus_exponential(exponent)), factor);
    }
    case Activation::Kind::sigmoid: return with_nan_of(x, hn::Div(factor, one_plus_exponential(hn::Neg(x))));
    case Activation::Kind::soft_cap: {
      // Near zero, where the exponential's form cancels, tanh's series is exact to the last place.
      const Vector u = hn::Div(x, limit);
      const Vector square = hn::Mul(u, u);
      Vector series = splat(62.0F / 2835);
      for (const float term : {-17.0F / 315, 2.0F / 15, -1.0F / 3, 1.0F})
        series = hn::MulAdd(series, square, splat(term));
      const Vector far = hn::Sub(splat(1), hn::Div(splat(2), one_plus_exponential(hn::Add(u, u))));
      const Vector tanh = hn::IfThenElse(hn::Gt(square, splat(0.09F)), far, hn::Mul(series, u));
      return hn::Mul(hn::Mul(tanh, limit), factor);
    }
    default:
      x = at_most(x, limit);
      return hn::Mul(hn::Div(x, one_plus_exponential(hn::Mul(x, splat(-activation.slope)))),
                     hn::Sub(splat(1), at_most(hn::Neg(at_most(factor, limit)), limit)));
  }
}

// The last values go through a whole vector too, so a value's result does not depend on where a row is cut.
inline void activate(const Activation& activation, const float* in, const float* factor, float* out,
                     size_t count) {
  const Activation own = activation;  // which no store can change
  size_t i = 0;
  for (; i + kLanes <= count; i += kLanes)
    store(activated(own, load(in + i), factor != nullptr ? load(factor + i) : splat(1)), out + i);
  if (i == count) return;
  float rest[2][kLanes] = {};
  std::copy(in + i, in + count, rest[0]);
  if (factor != nullptr) std::copy(factor + i, factor + count, rest[1]);
  activate(own, rest[0], factor != nullptr ? rest[1] : nullptr, rest[0], kLanes);
  std::copy_n(rest[0], count - i, out + i);
}

inline void rotate(float* values, const float* turn, size_t half) {
  size_t i = 0;
  for (; i + kLanes <= half; i += kLanes) {
    const Vector x = load(values + i);
    const Vector y = load(values + half + i);
    store(hn::NegMulAdd(y, load(turn + half + i), hn::Mul(x, load(turn + i))), values + i);
    store(hn::MulAdd(x, load(turn + half + i), hn::Mul(y, load(turn + i))), values + half + i);
  }
  for (; i < half; ++i) {
    const float x = values[i];
    const float y = values[half + i];
    values[i] = x * turn[i] - y * turn[half + i];
    values[half + i] = y * turn[i] + x * turn[half + i];
  }
}

inline float maximum(const float* values, size_t count) {
  Vector largest = splat(-std::numeric_limits<float>::infinity());
  size_t i = 0;
  for (; i + kLanes <= count; i += kLanes) largest = hn::Max(largest, load(values + i));
  float result = hn::GetLane(hn::MaxOfLanes(Floats(), largest));
  for (; i < count; ++i) result = std::max(result, values[i]);
  return result;
}

inline size_t argmax(const float* values, size_t count) {
  const float largest = maximum(values, count);
  size_t i = 0;
  while (i + kLanes <= count && hn::AllFalse(Floats(), hn::Eq(load(values + i), splat(largest)))) i += kLanes;
  while (i < count && values[i] != largest) ++i;
  return i < count ? i : 0;  // NaN equals nothing, and the caller still needs a token that exists
}

inline float exponentiate(float* values, size_t count, float shift) {
  Vector sums = splat(0);
  size_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    const Vector x = hn::Sub(load(values + i), splat(shift));
    const Vector power = exponential(hn::Max(x, splat(kLowestExponent)));
    const Vector kept = hn::IfThenElseZero(hn::Gt(x, splat(kLowestExponent)), power);
    store(kept, values + i);
    sums = hn::Add(sums, kept);
  }
  float sum = sum_of(sums);
  for (; i < count; ++i) {
    values[i] = values[i] - shift > kLowestExponent ? std::exp(values[i] - shift) : 0;
    sum += values[i];
  }
  return sum;
}

inline void scale(const float* in, float* out, size_t count, float factor) {
  size_t i = 0;
  for (; i + kLanes <= count; i += kLanes) store(hn::Mul(load(in + i), splat(factor)), out + i);
  for (; i < count; ++i) out[i] = in[i] * factor;
}

inline void blend(const float* in, float* out, size_t count, float factor, float keep) {
  size_t i = 0;
  for (; i + kLanes <= count; i += kLanes)
    store(hn::MulAdd(load(in + i), splat(factor), hn::Mul(load(out + i), splat(keep))), out + i);
  for (; i < count; ++i) out[i] = in[i] * factor + out[i] * keep;
}

inline void convolve(std::span<const float* const> rows, const float* weights, size_t stride, float* out,
                     size_t count) {
  size_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    Vector sum = splat(0);
    for (size_t tap = 0; tap < rows.size(); ++tap)
      sum = hn::MulAdd(load(rows[tap] + i), load(weights + tap * stride + i), sum);
    store(sum, out + i);
  }
  for (; i < count; ++i) {
    out[i] = 0;
    for (size_t tap = 0; tap < rows.size(); ++tap) out[i] += rows[tap][i] * weights[tap * stride + i];
  }
}

inline void delta_step(const DeltaStep& step) {
  constexpr size_t kChains = 4;  // of additions, so that none waits for the last
  const size_t depth = step.depth;
  const float* key = step.key;
  const float* query = step.query;
  const Vector decay = splat(step.decay);
  for (size_t lane = 0; lane < kPanelWidth; lane += kLanes) {
    float* state = step.state + lane;
    Vector sums[kChains] = {splat(0), splat(0), splat(0), splat(0)};
    for (size_t d = 0; d < depth; d += kChains) {
      HWY_UNROLL(4) for (size_t i = 0; i < kChains; ++i) {
        prefetch_past(state + (d + i) * kPanelWidth);
        if (d + i < depth)
          sums[i] = hn::MulAdd(splat(key[d + i]), load(state + (d + i) * kPanelWidth), sums[i]);
      }
    }
    const Vector recalled = hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3]));
    const Vector change =
        hn::Mul(hn::NegMulAdd(recalled, decay, load(step.values + lane)), splat(step.strength));
    for (Vector& sum : sums) sum = splat(0);
    for (size_t d = 0; d < depth; d += kChains) {
      HWY_UNROLL(4) for (size_t i = 0; i < kChains; ++i) {
        if (d + i >= depth) continue;
        float* row = state + (d + i) * kPanelWidth;
        const Vector updated = hn::MulAdd(splat(key[d + i]), change, hn::Mul(load(row), decay));
        store(updated, row);
        sums[i] = hn::MulAdd(splat(query[d + i]), updated, sums[i]);
      }
    }
    store(hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3])), step.values + lane);
  }
}

inline void convert(const float* in, size_t count, FloatType type, std::byte* out) {
  if (type == FloatType::f16) {
    for (size_t i = 0; i < count; ++i) reinterpret_cast<Half*>(out)[i] = narrow<Half>(in[i]);
  } else if (type == FloatType::bf16) {
    for (size_t i = 0; i < count; ++i) reinterpret_cast<BFloat16*>(out)[i] = narrow<BFloat16>(in[i]);
  } else {
    std::copy_n(in, count, reinterpret_cast<float*>(out));
  }
}

}  // namespace nightbench::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
