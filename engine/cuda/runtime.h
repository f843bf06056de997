#pragma once

// Owners for what the CUDA runtime and cuBLAS hand out. Every call that fails throws.

#include <cublas_v2.h>

#include <functional>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/immovable.h"
#include "engine/cuda/kernels/kernels.h"

namespace nightbench::cuda {

// `action` completes "cannot ...". Lack of memory and of support have their own faults.
void check(cudaError_t error, const char* action);
void check(cublasStatus_t status, const char* action);

// Freeing can only fail with an error that an earlier call has thrown already.
template <auto Free>
struct Releaser {
  void operator()(auto* handle) const { static_cast<void>(Free(handle)); }
};
template <class Handle, auto Free>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Releaser<Free>>;

// Device memory that is freed together. One that only counts gives null pointers, so that the code that
// allocates also says beforehand how much it would.
class Memory : Immovable {
 public:
  enum class Mode { counts, allocates };

  explicit Memory(Mode mode) : mode_(mode) {}
  ~Memory();

  // Not initialised. Null if it is empty.
  template <class T>
  T* take(std::initializer_list<size_t> extents) {
    return static_cast<T*>(take_bytes(sizeof(T), extents));
  }
  double bytes() const { return bytes_; }
  // The most that all of them together have held since the last call.
  static double take_peak();

 private:
  void* take_bytes(size_t size, std::initializer_list<size_t> extents);

  Mode mode_;
  double bytes_ = 0;
  std::vector<Owned<void*, cudaFree>> blocks_;
};

// The first visible GPU, with the one stream that all work goes to.
class Gpu {
 public:
  // Throws an `unsupported` error if there is none that will do.
  Gpu();

  const Queue& queue() const { return queue_; }
  const cudaDeviceProp& properties() const { return properties_; }
  std::string uuid() const;

  // Until all queued work is done.
  void wait() const;
  // The host's memory may be reused as soon as these return.
  void upload(void* device, std::span<const std::byte> host) const;
  void download(std::span<std::byte> host, const void* device) const;
  void zero(void* device, size_t bytes) const;

  // out[rows, outputs] (+)= in[rows, depth] * matrix[outputs, depth]^T, with fp32 sums. All are row-major.
  void multiply(Format format, const void* in, const void* matrix, int outputs, int depth, Rows out,
                bool accumulate) const;

 private:
  cudaDeviceProp properties_{};
  Owned<cudaStream_t, cudaStreamDestroy> stream_;
  Memory workspace_{Memory::Mode::allocates};
  Owned<cublasHandle_t, cublasDestroy> blas_;
  Queue queue_;
};

// Points in the stream, timed by the device.
class Timeline {
 public:
  Timeline(const Gpu& gpu, size_t marks);

  void mark(size_t index) const;
  // From that mark to the next. The stream must have passed both.
  Seconds gap_after(size_t index) const;

 private:
  const Gpu& gpu_;
  std::vector<Owned<cudaEvent_t, cudaEventDestroy>> events_;
};

// What `enqueue` queues, with the arguments that it has now. Capturing runs none of it.
class Graph {
 public:
  Graph(const Gpu& gpu, const std::function<void()>& enqueue);
  void launch(const Gpu& gpu) const;

 private:
  Owned<cudaGraphExec_t, cudaGraphExecDestroy> executable_;
};

}  // namespace nightbench::cuda
