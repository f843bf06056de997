#include "engine/cuda/runtime.h"

#include <algorithm>

#include "base/error.h"

namespace nightbench::cuda {
namespace {

double held_bytes = 0;
double peak_bytes = 0;

cudaDeviceProp first_visible_gpu() {
  int count = 0;
  const cudaError_t error = cudaGetDeviceCount(&count);
  if (error == cudaErrorInsufficientDriver) {
    throw unsupported_error("there is no NVIDIA driver, or it is too old for CUDA {}", CUDART_VERSION / 1000);
  }
  if (error != cudaSuccess || count == 0)
    throw unsupported_error("CUDA finds no GPU: {}",
                            cudaGetErrorString(error == cudaSuccess ? cudaErrorNoDevice : error));
  cudaDeviceProp properties{};
  check(cudaGetDeviceProperties(&properties, 0), "describe the GPU");
  if (properties.major * 10 + properties.minor < 75) {
    throw unsupported_error("{} has compute capability {}.{}, and the engine needs 7.5", +properties.name,
                            properties.major, properties.minor);
  }
  return properties;
}

}  // namespace

void check(cudaError_t error, const char* action) {
  if (error == cudaSuccess) return;
  const bool lacking = error == cudaErrorNotSupported || error == cudaErrorNoKernelImageForDevice ||
                       error == cudaErrorUnsupportedPtxVersion;
  throw Error(error == cudaErrorMemoryAllocation ? Fault::out_of_memory
              : lacking                          ? Fault::unsupported
                                                 : Fault::environment,
              fmt::format("CUDA cannot {}: {}", action, cudaGetErrorString(error)));
}

void check(cublasStatus_t status, const char* action) {
  if (status == CUBLAS_STATUS_SUCCESS) return;
  const bool lacking = status == CUBLAS_STATUS_NOT_SUPPORTED || status == CUBLAS_STATUS_ARCH_MISMATCH;
  throw Error(status == CUBLAS_STATUS_ALLOC_FAILED ? Fault::out_of_memory
              : lacking                            ? Fault::unsupported
                                                   : Fault::environment,
              fmt::format("cuBLAS cannot {}: {}", action, cublasGetStatusString(status)));
}

Memory::~Memory() {
  if (mode_ == Mode::allocates) held_bytes -= bytes_;
}

double Memory::take_peak() { return std::exchange(peak_bytes, held_bytes); }

void* Memory::take_bytes(size_t size, std::initializer_list<size_t> extents) {
  auto bytes = static_cast<double>(size);
  for (const size_t extent : extents) bytes *= static_cast<double>(extent);
  void* block = nullptr;
  if (mode_ == Mode::allocates && bytes > 0) {
    check(cudaMalloc(&block, static_cast<size_t>(std::min(bytes, 0x1p62))), "allocate memory");
    blocks_.emplace_back(block);
    held_bytes += bytes;
    peak_bytes = std::max(peak_bytes, held_bytes);
  }
  bytes_ += bytes;
  return block;
}

Gpu::Gpu() : properties_(first_visible_gpu()) {
  check(cudaSetDevice(0), "open the GPU");
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "make a stream");
  stream_.reset(stream);
  queue_ = {stream, properties_.multiProcessorCount, properties_.sharedMemPerBlockOptin};

  cublasHandle_t blas = nullptr;
  check(cublasCreate(&blas), "start");
  blas_.reset(blas);
  check(cublasSetStream(blas, stream), "take the stream");
  // With a workspace of its own, cuBLAS would add an allocation to each graph. Setting the stream undoes
  // this.
  const size_t bytes = size_t{properties_.major >= 9 ? 32U : 4U} << 20;
  check(cublasSetWorkspace(blas, workspace_.take<std::byte>({bytes}), bytes), "take its workspace");
}

std::string Gpu::uuid() const {
  std::string text = "GPU";
  for (int i = 0; i < 16; ++i) {
    if (i == 0 || i == 4 || i == 6 || i == 8 || i == 10) text += '-';
    text += fmt::format("{:02x}", static_cast<unsigned char>(properties_.uuid.bytes[i]));
  }
  return text;
}

void Gpu::wait() const { check(cudaStreamSynchronize(queue_.stream), "finish its work"); }

void Gpu::upload(void* device, std::span<const std::byte> host) const {
  if (host.empty()) return;
  check(cudaMemcpyAsync(device, host.data(), host.size(), cudaMemcpyHostToDevice, queue_.stream),
        "copy to the GPU");
  wait();
}

void Gpu::download(std::span<std::byte> host, const void* device) const {
  check(cudaMemcpyAsync(host.data(), device, host.size(), cudaMemcpyDeviceToHost, queue_.stream),
        "copy from the GPU");
  wait();
}

void Gpu::zero(void* device, size_t bytes) const {
  check(cudaMemsetAsync(device, 0, bytes, queue_.stream), "clear memory");
}

// cuBLAS is column-major, so to it each of them is its transpose: out^T = matrix * in^T.
void Gpu::multiply(Format format, const void* in, const void* matrix, int outputs, int depth, Rows out,
                   bool accumulate) const {
  const cudaDataType type = format == Format::f32    ? CUDA_R_32F
                            : format == Format::bf16 ? CUDA_R_16BF
                                                     : CUDA_R_16F;
  // Only the pedantic type promises fp32 in all phases. Environment variables can give the other fewer bits.
  const cublasComputeType_t sums = format == Format::f32 ? CUBLAS_COMPUTE_32F_PEDANTIC : CUBLAS_COMPUTE_32F;
  const float one = 1;
  const float kept = accumulate ? 1 : 0;
  check(cublasGemmEx(blas_.get(), CUBLAS_OP_T, CUBLAS_OP_N, outputs, out.count, depth, &one, matrix, type,
                     depth, in, type, depth, &kept, out.data, CUDA_R_32F, out.stride, sums,
                     CUBLAS_GEMM_DEFAULT),
        "multiply matrices");
}

Timeline::Timeline(const Gpu& gpu, size_t marks) : gpu_(gpu) {
  while (events_.size() < marks) {
    cudaEvent_t event = nullptr;
    check(cudaEventCreate(&event), "make an event");
    events_.emplace_back(event);
  }
}

void Timeline::mark(size_t index) const {
  check(cudaEventRecord(events_.at(index).get(), gpu_.queue().stream), "record an event");
}

Seconds Timeline::gap_after(size_t index) const {
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, events_.at(index).get(), events_.at(index + 1).get()),
        "time two events");
  return milliseconds / 1e3;
}

Graph::Graph(const Gpu& gpu, const std::function<void()>& enqueue) {
  // Relaxed, since the first use of a kernel loads it, in cuBLAS too.
  check(cudaStreamBeginCapture(gpu.queue().stream, cudaStreamCaptureModeRelaxed), "begin a graph");
  std::exception_ptr failure;
  try {
    enqueue();
  } catch (...) {
    failure = std::current_exception();
  }
  cudaGraph_t captured = nullptr;
  const cudaError_t ended = cudaStreamEndCapture(gpu.queue().stream, &captured);
  const Owned<cudaGraph_t, cudaGraphDestroy> graph(captured);
  if (failure) std::rethrow_exception(failure);
  check(ended, "capture a graph");
  cudaGraphExec_t executable = nullptr;
  check(cudaGraphInstantiateWithFlags(&executable, captured, 0), "instantiate a graph");
  executable_.reset(executable);
}

void Graph::launch(const Gpu& gpu) const {
  check(cudaGraphLaunch(executable_.get(), gpu.queue().stream), "launch a graph");
}

}  // namespace nightbench::cuda
