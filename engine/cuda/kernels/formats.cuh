#pragma once

// Reading and writing the number formats. A chunk is the 16 bytes of one load.

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <type_traits>

#include "engine/cuda/kernels/block_runs.cuh"

namespace nightbench::cuda {

__host__ __device__ constexpr bool is_integer(Format format) {
  return format == Format::int8 || format == Format::int4 || format == Format::blocks;
}
__host__ __device__ constexpr int values_a_chunk(Format format) {
  if (is_integer(format)) return format == Format::int8 ? 16 : 32;
  return format == Format::f32 ? 4 : 8;
}
// The format of the KV cache and of cuBLAS's inputs, given that of the weights.
__host__ __device__ constexpr Format float_format(Format format) {
  return is_integer(format) ? Format::f16 : format;
}

// Calls `body` with the format as a constant.
template <class Body>
cudaError_t with_format(Format format, Body&& body) {
  switch (format) {
    case Format::f32: return body(std::integral_constant<Format, Format::f32>{});
    case Format::f16: return body(std::integral_constant<Format, Format::f16>{});
    case Format::bf16: return body(std::integral_constant<Format, Format::bf16>{});
    case Format::int8: return body(std::integral_constant<Format, Format::int8>{});
    case Format::int4: return body(std::integral_constant<Format, Format::int4>{});
    default: return body(std::integral_constant<Format, Format::blocks>{});
  }
}

// Converts the fp16 or bf16 number in the low 16 bits to a float.
template <Format F>
__device__ inline float widen_bits(unsigned bits) {
  if constexpr (F == Format::bf16) return __uint_as_float(bits << 16);
  __half_raw raw;
  raw.x = static_cast<unsigned short>(bits);
  return __half2float(raw);
}

template <Format F>
__device__ inline unsigned narrow_bits(float value) {
  if constexpr (F == Format::bf16) return static_cast<__nv_bfloat16_raw>(__float2bfloat16_rn(value)).x;
  return static_cast<__half_raw>(__float2half_rn(value)).x;
}

// `low` takes the low 16 bits.
template <Format F>
__device__ inline unsigned narrow_pair(float low, float high) {
  if constexpr (F == Format::bf16) {
    const __nv_bfloat162_raw raw = __floats2bfloat162_rn(low, high);
    return raw.x | static_cast<unsigned>(raw.y) << 16;
  } else {
    const __half2_raw raw = __floats2half2_rn(low, high);
    return raw.x | static_cast<unsigned>(raw.y) << 16;
  }
}

__device__ inline unsigned four_bytes(int a, int b, int c, int d) {
  return (a & 255U) | (b & 255U) << 8 | (c & 255U) << 16 | (d & 255U) << 24;
}

// Each turns a word of packed weights into four int8. A byte's top nibble stands for 16 times its value.
__device__ inline unsigned signed_bytes(unsigned word) { return word ^ 0x80808080U; }
__device__ inline unsigned high_nibbles(unsigned word) { return signed_bytes(word & 0xF0F0F0F0U); }

template <Format F>
__device__ inline void widen_chunk(const uint4& chunk, float (&values)[values_a_chunk(F)]) {
  const unsigned words[] = {chunk.x, chunk.y, chunk.z, chunk.w};
#pragma unroll
  for (int i = 0; i < 4; ++i) {
    if constexpr (F == Format::f32) {
      values[i] = __uint_as_float(words[i]);
    } else {
      values[2 * i] = widen_bits<F>(words[i]);
      values[2 * i + 1] = widen_bits<F>(words[i] >> 16);
    }
  }
}

// Loads the row's values 2 * pair and 2 * pair + 1.
template <Format F>
__device__ inline float2 load_pair(const void* row, int pair) {
  if constexpr (F == Format::f32) return static_cast<const float2*>(row)[pair];
  const unsigned bits = static_cast<const unsigned*>(row)[pair];
  return {widen_bits<F>(bits), widen_bits<F>(bits >> 16)};
}

template <Format F>
__device__ inline void store_one(void* row, int index, float value) {
  if constexpr (F == Format::f32) {
    static_cast<float*>(row)[index] = value;
  } else {
    static_cast<uint16_t*>(row)[index] = static_cast<uint16_t>(narrow_bits<F>(value));
  }
}

// `first` is a multiple of 8.
template <Format F>
__device__ inline void store_eight(void* row, size_t first, const float (&v)[8]) {
  if constexpr (F == Format::f32) {
    static_cast<float4*>(row)[first / 4] = {v[0], v[1], v[2], v[3]};
    static_cast<float4*>(row)[first / 4 + 1] = {v[4], v[5], v[6], v[7]};
  } else {
    const auto pair = [&](int i) { return narrow_pair<F>(v[i], v[i + 1]); };
    static_cast<uint4*>(row)[first / 8] = {pair(0), pair(2), pair(4), pair(6)};
  }
}

__device__ inline const uint4* chunks_of(const Matrix& matrix, int row) {
  return reinterpret_cast<const uint4*>(matrix.values + static_cast<size_t>(row) * matrix.row_bytes);
}

__device__ inline float bias_at(const float* bias, int column) { return bias != nullptr ? bias[column] : 0; }

__device__ inline float scale_at(const Matrix& matrix, int row, int column) {
  return widen_bits<Format::f16>(
      __ldg(matrix.scales + static_cast<size_t>(row) * (matrix.columns / kRun) + column / kRun));
}

// Loads the row's weights 2 * pair and 2 * pair + 1, dequantized.
template <Format F>
__device__ inline float2 weight_pair(const Matrix& matrix, int row, int pair) {
  const void* values = chunks_of(matrix, row);
  if constexpr (is_integer(F)) {
    constexpr int kBits = F == Format::int8 ? 8 : 4;
    const int both = F == Format::int8 ? static_cast<const uint16_t*>(values)[pair]
                                       : static_cast<const uint8_t*>(values)[pair];
    const float scale = scale_at(matrix, row, 2 * pair);
    return {static_cast<float>(both % (1 << kBits) - (1 << (kBits - 1))) * scale,
            static_cast<float>((both >> kBits) - (1 << (kBits - 1))) * scale};
  } else {
    return load_pair<F>(values, pair);
  }
}

// Loads the row's weights from 32 * `run` on, dequantized, whatever the format.
__device__ inline void load_run(const Matrix& matrix, int row, int run, float (&values)[kRun]) {
  if (matrix.format == Format::blocks) {
    const Run weights = run_of(matrix, row, run);
#pragma unroll
    for (int i = 0; i < kRun; ++i) values[i] = weights.weight(i);
    return;
  }
#pragma unroll
  for (int i = 0; i < kRun; i += 2) {
    const int pair = (run * kRun + i) / 2;
    const float2 two = matrix.format == Format::f32    ? weight_pair<Format::f32>(matrix, row, pair)
                       : matrix.format == Format::f16  ? weight_pair<Format::f16>(matrix, row, pair)
                       : matrix.format == Format::bf16 ? weight_pair<Format::bf16>(matrix, row, pair)
                       : matrix.format == Format::int8 ? weight_pair<Format::int8>(matrix, row, pair)
                                                       : weight_pair<Format::int4>(matrix, row, pair);
    values[i] = two.x;
    values[i + 1] = two.y;
  }
}

// function(x) * factor. The comparisons keep a NaN.
__device__ inline float apply(const Function& function, float x, float factor) {
  const float limit = function.limit;
  switch (function.kind) {
    case Function::Kind::identity: return x * factor;
    case Function::Kind::silu: return x / (1 + expf(-x)) * factor;
    case Function::Kind::sigmoid: return factor / (1 + expf(-x));
    case Function::Kind::soft_cap: return limit * tanhf(x / limit) * factor;
    case Function::Kind::clamped_swish:
      x = x > limit ? limit : x;
      return x / (1 + expf(-function.slope * x)) *
             ((fabsf(factor) > limit ? copysignf(limit, factor) : factor) + 1);
    default: return 0.5F * x * (1 + tanhf(0.7978845608028654F * (x + 0.044715F * x * x * x))) * factor;
  }
}

}  // namespace nightbench::cuda
