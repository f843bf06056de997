#pragma once

// The two 16-bit formats. Conversions round to nearest even, and are written so that loops vectorize.

#include <bit>
#include <cstddef>
#include <cstdint>

namespace nightbench {

struct Half {
  uint16_t bits = 0;
};

struct BFloat16 {
  uint16_t bits = 0;
};

inline float widen(float value) { return value; }
inline float widen(BFloat16 value) { return std::bit_cast<float>(uint32_t{value.bits} << 16); }

inline float widen(Half value) {
  const uint32_t sign = (value.bits & 0x8000U) << 16;
  const uint32_t rest = value.bits & 0x7FFFU;
  const uint32_t normal = (rest << 13) + ((rest >= 0x7C00 ? 224U : 112U) << 23);
  const auto subnormal = std::bit_cast<uint32_t>(static_cast<float>(static_cast<int32_t>(rest)) * 0x1p-24F);
  return std::bit_cast<float>(sign | (rest < 0x400 ? subnormal : normal));
}

template <class T>
T narrow(float value);

template <>
inline float narrow<float>(float value) {
  return value;
}

template <>
inline BFloat16 narrow<BFloat16>(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const bool nan = (bits & 0x7FFFFFFFU) > 0x7F800000U;
  return {static_cast<uint16_t>((nan ? bits | 0x400000U : bits + 0x7FFFU + (bits >> 16 & 1)) >> 16)};
}

template <>
inline Half narrow<Half>(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t rest = bits & 0x7FFFFFFFU;
  // Floats near 0.5 are 2^-24 apart, as subnormal halves are, so the addition does the rounding.
  const uint32_t subnormal = std::bit_cast<uint32_t>(std::bit_cast<float>(rest) + 0.5F) - 0x3F000000U;
  const uint32_t normal = (rest - (112U << 23) + 0xFFFU + (rest >> 13 & 1)) >> 13;
  const uint32_t finite = rest < (113U << 23) ? subnormal : normal;
  const uint32_t beyond = rest > 0x7F800000U ? 0x7E00U : 0x7C00U;
  return {static_cast<uint16_t>((bits >> 16 & 0x8000U) | (rest < (143U << 23) ? finite : beyond))};
}

enum class FloatType { f32, f16, bf16 };

// Calls `body` with a value of the C++ type that holds `type`.
template <class Body>
auto with_float_type(FloatType type, Body&& body) {
  if (type == FloatType::f16) return body(Half{});
  if (type == FloatType::bf16) return body(BFloat16{});
  return body(float{});
}

inline size_t size_of(FloatType type) { return type == FloatType::f32 ? 4 : 2; }

inline float round_to(FloatType type, float value) {
  return with_float_type(type, [&]<class T>(T) { return widen(narrow<T>(value)); });
}

}  // namespace nightbench
