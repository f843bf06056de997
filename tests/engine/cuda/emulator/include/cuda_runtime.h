#pragma once

// Takes the place of the toolkit's header, so that the host's compiler can build the kernels for the
// emulator.

#include <cuda_runtime_api.h>
#include <ptx_instructions.h>

#include <bit>
#include <cmath>
#include <cstdint>
#include <functional>
#include <tuple>

namespace nightbench::emulator {

// Of the thread that is running.
inline uint3 thread_in_block, block_in_grid;
inline dim3 block_size, grid_size;

void meet_block(const char* file, int line);
// Returns what the lane `apart` away, by exclusive or, has given.
uint32_t meet_warp(unsigned mask, uint32_t value, int apart, const char* file, int line);
void meet_lanes(const char* file, int line);
// Fails the launch unless that is device memory, and aligned to its size.
bool may_load(const void* address, size_t size);
cudaError_t queue_kernel(const cudaLaunchConfig_t& config, const void* kernel, std::function<void()> thread);

}  // namespace nightbench::emulator

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
#undef __global__
#undef __device__
#undef __host__
#undef __shared__
#undef __launch_bounds__
#define __global__
#define __device__
#define __host__
#define __shared__
#define __launch_bounds__(...)

inline const uint3& threadIdx = nightbench::emulator::thread_in_block;
inline const uint3& blockIdx = nightbench::emulator::block_in_grid;
inline const dim3& blockDim = nightbench::emulator::block_size;
inline const dim3& gridDim = nightbench::emulator::grid_size;

inline void __syncthreads(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  nightbench::emulator::meet_block(file, line);
}
inline void __syncwarp(const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  nightbench::emulator::meet_lanes(file, line);
}
template <class T>
T __shfl_xor_sync(unsigned mask, T value, int apart, const char* file = __builtin_FILE(),
                  int line = __builtin_LINE()) {
  return std::bit_cast<T>(
      nightbench::emulator::meet_warp(mask, std::bit_cast<uint32_t>(value), apart, file, line));
}
template <class T>
T __ldg(const T* address) {
  return nightbench::emulator::may_load(address, sizeof(T)) ? *address : T{};
}

inline int min(int a, int b) { return a < b ? a : b; }
inline int max(int a, int b) { return a > b ? a : b; }
inline int atomicAdd(int* address, int amount) { return (*address += amount) - amount; }
inline float __uint_as_float(unsigned bits) { return std::bit_cast<float>(bits); }
inline float __int_as_float(int bits) { return std::bit_cast<float>(bits); }
inline int __float_as_int(float value) { return std::bit_cast<int>(value); }
inline int __float2int_rn(float value) {
  return std::isnan(value)
             ? 0
             : static_cast<int>(std::fmax(-0x1p31, std::fmin(std::nearbyint(value), 0x1p31 - 1)));
}
inline unsigned __funnelshift_r(unsigned low, unsigned high, unsigned shift) {
  return static_cast<unsigned>((uint64_t{high} << 32 | low) >> shift % 32);
}
inline int __dp4a(int a, int b, int sum) {
  for (int shift = 0; shift < 32; shift += 8)
    sum += static_cast<int8_t>(a >> shift) * static_cast<int8_t>(b >> shift);
  return sum;
}

template <class Kernel>
cudaError_t cudaFuncSetAttribute(Kernel* kernel, cudaFuncAttribute attribute, int value) {
  return ::cudaFuncSetAttribute(reinterpret_cast<const void*>(kernel), attribute, value);
}

// The arguments are copied now, as a launch or a capture copies them.
template <class... Parameters, class... Arguments>
cudaError_t cudaLaunchKernelEx(const cudaLaunchConfig_t* config, void (*kernel)(Parameters...),
                               Arguments&&... arguments) {
  static_assert((std::is_trivially_copyable_v<Parameters> && ...) &&
                sizeof(std::tuple<Parameters...>) <= 4096);
  return nightbench::emulator::queue_kernel(
      *config, reinterpret_cast<const void*>(kernel),
      [kernel, copies = std::tuple<Parameters...>(arguments...)] { std::apply(kernel, copies); });
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)
