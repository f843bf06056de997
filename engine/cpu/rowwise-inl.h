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

// Both activations are x * sigmoid(x * (a + b x^2)), since 1 + tanh(u) = 2 sigmoid(2 u).
inline void activate(Activation activation, const float* in, const float* factor, float* out, size_t count) {
  const float a = activation == Activation::silu ? 1 : 1.5957691216F;
  const float b = activation == Activation::silu ? 0 : 0.044715F * a;
  size_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    const Vector x = load(in + i);
    const Vector exponent = hn::Mul(x, hn::MulAdd(hn::Mul(x, splat(-b)), x, splat(-a)));
    const Vector bounded = hn::Min(hn::Max(exponent, splat(kLowestExponent)), splat(-kLowestExponent / 2));
    const Vector y = hn::Div(x, hn::Add(splat(1), exponential(bounded)));
    store(factor != nullptr ? hn::Mul(y, load(factor + i)) : y, out + i);
  }
  for (; i < count; ++i) {
    const float x = in[i];
    out[i] = x / (1 + std::exp(-x * (a + b * x * x))) * (factor != nullptr ? factor[i] : 1);
  }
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
