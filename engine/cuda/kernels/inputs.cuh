#pragma once

// A row on its way into a product: normalized, and perhaps quantized. A thread holds 8 values at a time.

#include "engine/cuda/kernels/formats.cuh"

namespace nightbench::cuda {

// Loads row[first] to row[first + 7], with zeros from index `width` on.
__device__ inline void load_eight(const float* row, int first, int width, float (&values)[8]) {
  if (first + 8 <= width) {
#pragma unroll
    for (int i = 0; i < 8; i += 4) {
      const float4 four = __ldg(reinterpret_cast<const float4*>(row + first + i));
      values[i] = four.x;
      values[i + 1] = four.y;
      values[i + 2] = four.z;
      values[i + 3] = four.w;
    }
  } else {
#pragma unroll
    for (int i = 0; i < 8; ++i) values[i] = first + i < width ? __ldg(row + first + i) : 0;
  }
}

// The mean over the row of `term(value)`.
template <class Summand>
__device__ inline float row_mean(const float* row, int width, Summand term) {
  float sum = 0;
  for (int first = 8 * thread_index(); first < width; first += 8 * kThreads) {
    float values[8];
    load_eight(row, first, width, values);
#pragma unroll
    for (int i = 0; i < 8; ++i) sum += first + i < width ? term(values[i]) : 0;
  }
  return block_sum(sum) / static_cast<float>(width);
}

// A block of kThreads calls `take(first, values)` over the normalized row and its padding. The lanes of a
// warp do so together, so `first` may lie past the padding too.
template <class Take>
__device__ inline void for_each_eight(const float* row, int width, const Norm& norm, Take take) {
  float mean = 0;
  float gain = 1;
  if (norm.bias != nullptr) mean = row_mean(row, width, [](float value) { return value; });
  if (norm.scale != nullptr) {
    gain = 1 / sqrtf(row_mean(row, width, [=](float value) { return (value - mean) * (value - mean); }) +
                     norm.epsilon);
  }
  for (int start = 8 * kLanes * warp_index(); start < width; start += 8 * kThreads) {
    const int first = start + 8 * lane_index();
    float values[8];
    load_eight(row, first, width, values);
    if (norm.scale != nullptr) {
      float scales[8];
      float shifts[8];
      load_eight(norm.scale, first, width, scales);
      load_eight(norm.bias, first, norm.bias != nullptr ? width : 0, shifts);
#pragma unroll
      for (int i = 0; i < 8; ++i) values[i] = (values[i] - mean) * gain * scales[i] + shifts[i];
    }
    take(first, values);
  }
}

// Quantizes, as quantize_inputs() does, the 32 values that four neighbouring lanes hold. Returns their scale.
__device__ inline float quantize_eight(const float (&values)[8], int (&levels)[8]) {
  int largest = 0;  // as an integer, so that NaN comes out on top
#pragma unroll
  for (const float value : values) largest = max(largest, __float_as_int(value) & 0x7FFFFFFF);
  largest = max(largest, __shfl_xor_sync(kAllLanes, largest, 1));
  largest = max(largest, __shfl_xor_sync(kAllLanes, largest, 2));
  const float scale = __int_as_float(largest) / 127;
  const float inverse = scale != 0 ? 1 / scale : 0;
#pragma unroll
  for (int i = 0; i < 8; ++i) levels[i] = max(-127, min(127, __float2int_rn(values[i] * inverse)));
  return scale;
}

}  // namespace nightbench::cuda
