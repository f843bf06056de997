#pragma once

// A GPU on the CPU, for tests only: the part of the CUDA runtime and of cuBLAS that the engine uses, under
// the toolkit's own declarations. It takes the least that CUDA promises. Work runs only when the host waits
// for it, a warp runs on until a barrier stops it, new memory is NaN, and the host cannot touch the device's.

#include <cuda_runtime_api.h>

#include <functional>
#include <optional>
#include <set>
#include <string>

#ifdef NIGHTBENCH_ADDRESS_SANITIZED
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(address, bytes)
#define ASAN_UNPOISON_MEMORY_REGION(address, bytes)
#endif

namespace nightbench::emulator {

inline constexpr size_t kMemoryBytes = size_t{256} << 20;
inline constexpr size_t kSharedBytes = size_t{64} << 10;  // the least of any GPU that the engine runs on

// Tests set and read these, and start again by assigning a new one.
struct State {
  cudaError_t driver = cudaSuccess;  // what looking for a GPU gives
  int major = 8, minor = 6;
  bool is_integrated = false;   // its memory is then full of the page cache, which gives way
  std::string removed_barrier;  // "file:line"
  bool swaps_transposes = false;
  std::optional<bool> backwards;  // the order of blocks, warps and lanes; by default it varies

  std::string fault;               // the first. From then on, every call fails
  std::set<std::string> barriers;  // that have been met
  size_t kernels = 0, products = 0, graph_launches = 0, waits = 0, loaded_bytes = 0;
  size_t float_mmas = 0, integer_mmas = 0;  // instructions of tensor cores, by warps
};
inline State state;

// The rest is between the emulator's own files.

void fail(const std::string& why);
// For a call that the real thing refuses.
cudaError_t refuse(const std::string& why);

// Queues or captures.
cudaError_t enqueue(cudaStream_t stream, std::function<void()> work);
bool is_capturing();
void run_grid(const cudaLaunchConfig_t& config, const std::function<void()>& thread);
// 0 or 1, by turns: a lane may come to its warp's next exchange before another has read from the last.
size_t warp_turn();
// Whether it is 16 aligned bytes of the running block's shared memory.
bool is_shared_chunk(const void* address);

// Null if there is no room.
void* allocate(size_t bytes);
void release(void* block);
size_t free_memory();
// Whether all of it is in one allocation.
bool is_on_device(const void* address, size_t bytes);
void with_memory_open(const std::function<void()>& body);

}  // namespace nightbench::emulator
