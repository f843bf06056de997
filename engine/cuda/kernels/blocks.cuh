#pragma once

// Launching a kernel, and what the threads of a block do together.

#include <cuda_runtime.h>

#include "engine/cuda/kernels/kernels.h"

namespace nightbench::cuda {

inline constexpr int kLanes = 32;
inline constexpr unsigned kAllLanes = 0xFFFFFFFF;
inline constexpr int kWarps = 8;
inline constexpr int kThreads = kWarps * kLanes;
// In 16-byte chunks, what block_sum needs at the start of shared memory.
inline constexpr int kSumChunks = kWarps / 4;

extern __shared__ uint4 shared_chunks[];

__host__ __device__ constexpr int divide_up(int amount, int part) { return (amount + part - 1) / part; }

__device__ inline int thread_index() { return static_cast<int>(threadIdx.x); }
__device__ inline int lane_index() { return thread_index() % kLanes; }
__device__ inline int warp_index() { return thread_index() / kLanes; }
__device__ inline int block_index() { return static_cast<int>(blockIdx.x); }
__device__ inline float* row_of(const Rows& rows, int row) {
  return rows.data + static_cast<size_t>(row) * rows.stride;
}

__device__ inline float warp_sum(float value) {
#pragma unroll
  for (int apart = kLanes / 2; apart > 0; apart /= 2) value += __shfl_xor_sync(kAllLanes, value, apart);
  return value;
}

__device__ inline float warp_max(float value) {
#pragma unroll
  for (int apart = kLanes / 2; apart > 0; apart /= 2)
    value = fmaxf(value, __shfl_xor_sync(kAllLanes, value, apart));
  return value;
}

// Sums `value` over a block, which must have kThreads threads.
__device__ inline float block_sum(float value) {
  auto* sums = reinterpret_cast<float*>(shared_chunks);
  value = warp_sum(value);
  if (lane_index() == 0) sums[warp_index()] = value;
  __syncthreads();
  float total = 0;
#pragma unroll
  for (int warp = 0; warp < kWarps; ++warp) total += sums[warp];
  __syncthreads();
  return total;
}

struct Grid {
  dim3 blocks;
  int threads = kThreads;
  size_t shared_chunks = 0;
};

inline dim3 blocks(int x, int y = 1, int z = 1) {
  return {static_cast<unsigned>(x), static_cast<unsigned>(y), static_cast<unsigned>(z)};
}

template <class... Parameters, class... Arguments>
cudaError_t launch(const Queue& queue, const Grid& grid, void (*kernel)(Parameters...),
                   const Arguments&... arguments) {
  constexpr size_t kWithoutAsking = 48 * 1024;
  cudaLaunchConfig_t config{};
  config.gridDim = grid.blocks;
  config.blockDim = blocks(grid.threads);
  config.dynamicSmemBytes = grid.shared_chunks * sizeof(uint4);
  config.stream = queue.stream;
  if (config.dynamicSmemBytes > kWithoutAsking) {
    const cudaError_t error = cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                                   static_cast<int>(queue.shared_limit));
    if (error != cudaSuccess) return error;
  }
  return cudaLaunchKernelEx(&config, kernel, arguments...);
}

}  // namespace nightbench::cuda
