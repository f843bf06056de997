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

// Both throw "cannot ACTION" on an error, with Fault::out_of_memory or Fault::unsupported where those apply.
void check(cudaError_t error, const char* action);
void check(cublasStatus_t status, const char* action);

// Ignores the status of `Free`, which can only be an error that an earlier call has thrown already.
template <auto Free>
struct Releaser {
  void operator()(auto* handle) const { static_cast<void>(Free(handle)); }
};
template <class Handle, auto Free>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Releaser<Free>>;

// Device allocations that are freed together. In Mode::counts nothing is allocated: take() returns null and
// only adds to bytes(), so the same code can work out beforehand how much memory it needs.
class Memory : Immovable {
 public:
  enum class Mode { counts, allocates };

  explicit Memory(Mode mode) : mode_(mode) {}
  ~Memory();

  // Allocates an uninitialised array with these dimensions. Returns null if a dimension is 0.
  template <class T>
  T* take(std::initializer_list<size_t> extents) {
    return static_cast<T*>(take_bytes(sizeof(T), extents));
  }
  double bytes() const { return bytes_; }
  // The most bytes that all Memory objects together have held since the last call.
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
  // Throws an `unsupported` error if there is no GPU, or it is too old.
  Gpu();

  const Queue& queue() const { return queue_; }
  const cudaDeviceProp& properties() const { return properties_; }
  std::string uuid() const;

  void wait() const;  // blocks until all queued work is done
  // The host's memory may be reused as soon as upload() or download() returns.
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

// CUDA events that mark places in the stream, so that the device itself times the work between them.
class Timeline {
 public:
  Timeline(const Gpu& gpu, size_t marks);

  void mark(size_t index) const;
  // Returns the time from mark `index` to the next. The stream must have passed both marks.
  Seconds gap_after(size_t index) const;

 private:
  const Gpu& gpu_;
  std::vector<Owned<cudaEvent_t, cudaEventDestroy>> events_;
};

// A CUDA graph of the launches that `enqueue` makes, with their arguments frozen. Capturing runs no kernel.
class Graph {
 public:
  Graph(const Gpu& gpu, const std::function<void()>& enqueue);
  void launch(const Gpu& gpu) const;

 private:
  Owned<cudaGraphExec_t, cudaGraphExecDestroy> executable_;
};

}  // namespace nightbench::cuda
