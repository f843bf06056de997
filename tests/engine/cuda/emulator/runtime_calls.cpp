#include <cuda_runtime.h>

#include <cstdio>
#include <cstring>
#include <map>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "base/clock.h"
#include "tests/engine/cuda/emulator/emulator.h"

// NOLINTBEGIN(readability-identifier-naming)
struct CUstream_st {};
struct CUevent_st {
  std::shared_ptr<std::optional<double>> reached;  // null until it is recorded
};
struct CUgraph_st {
  std::vector<std::function<void()>> nodes;
};
struct CUgraphExec_st : CUgraph_st {};
// NOLINTEND(readability-identifier-naming)

namespace nightbench::emulator {
namespace {

constexpr size_t kSharedWithoutAsking = size_t{48} << 10;

std::vector<std::function<void()>> queued;
std::unique_ptr<CUgraph_st> capture;
std::map<const void*, size_t> shared_allowances;

cudaError_t status() { return state.fault.empty() ? cudaSuccess : cudaErrorLaunchFailure; }

cudaError_t outside_capture(const char* call) {
  return is_capturing() ? refuse(std::string(call) + " is not allowed during a capture") : status();
}

cudaError_t run_queued() {
  if (queued.empty()) return status();
  with_memory_open([] {
    for (const std::function<void()>& work : std::exchange(queued, {})) {
      if (state.fault.empty()) work();
    }
  });
  return status();
}

}  // namespace

void fail(const std::string& why) {
  if (state.fault.empty()) state.fault = why;
}

cudaError_t refuse(const std::string& why) {
  fail(why);
  return cudaErrorInvalidValue;
}

bool is_capturing() { return capture != nullptr; }

cudaError_t enqueue(cudaStream_t stream, std::function<void()> work) {
  if (stream == nullptr) return refuse("work on the default stream would not wait for the engine's");
  (is_capturing() ? capture->nodes : queued).push_back(std::move(work));
  return status();
}

cudaError_t queue_kernel(const cudaLaunchConfig_t& config, const void* kernel, std::function<void()> thread) {
  const dim3 grid = config.gridDim;
  const dim3 block = config.blockDim;
  if (grid.x == 0 || grid.y == 0 || grid.z == 0 || grid.x > INT32_MAX || grid.y > 65535 || grid.z > 65535)
    return refuse("a grid is empty or too large");
  if (block.x == 0 || block.x > 1024 || block.x % 32 != 0 || block.y != 1 || block.z != 1)
    return refuse("a block is not one row of 1 to 32 whole warps");
  if (config.dynamicSmemBytes >
      (shared_allowances.contains(kernel) ? shared_allowances[kernel] : kSharedWithoutAsking))
    return refuse("a kernel takes more shared memory than it is allowed");
  ++state.kernels;
  return enqueue(config.stream, [config, body = std::move(thread)] { run_grid(config, body); });
}

}  // namespace nightbench::emulator

using namespace nightbench::emulator;

// NOLINTBEGIN(readability-identifier-naming)
const char* cudaGetErrorString(cudaError_t error) {
  if (!state.fault.empty()) return state.fault.c_str();
  return error == cudaErrorMemoryAllocation ? "out of memory" : "an emulated error";
}

cudaError_t cudaRuntimeGetVersion(int* version) {
  *version = CUDART_VERSION;
  return cudaSuccess;
}

cudaError_t cudaGetDeviceCount(int* count) {
  if (state.driver == cudaSuccess) *count = 1;
  return state.driver;
}

cudaError_t cudaSetDevice(int device) { return device == 0 ? status() : cudaErrorInvalidDevice; }

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* properties, int device) {
  *properties = {};
  std::snprintf(properties->name, sizeof properties->name, "Emulated GPU");
  std::memset(properties->uuid.bytes, 0xCC, sizeof properties->uuid.bytes);
  properties->major = state.major;
  properties->minor = state.minor;
  properties->integrated = state.is_integrated ? 1 : 0;
  properties->multiProcessorCount = 2;
  properties->sharedMemPerBlockOptin = kSharedBytes;
  return cudaSetDevice(device);
}

cudaError_t cudaFuncSetAttribute(const void* kernel, cudaFuncAttribute attribute, int value) {
  if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize || static_cast<size_t>(value) > kSharedBytes)
    return refuse("a kernel asks for more shared memory than there is");
  shared_allowances[kernel] = static_cast<size_t>(value);
  return status();
}

cudaError_t cudaMemGetInfo(size_t* free, size_t* total) {
  *free = state.is_integrated ? 4096 : free_memory();
  *total = kMemoryBytes;
  return outside_capture("cudaMemGetInfo");
}

cudaError_t cudaMalloc(void** block, size_t bytes) {
  if (const cudaError_t error = outside_capture("cudaMalloc"); error != cudaSuccess) return error;
  *block = allocate(bytes);
  return *block != nullptr ? cudaSuccess : cudaErrorMemoryAllocation;
}

cudaError_t cudaFree(void* block) {
  outside_capture("cudaFree");
  run_queued();
  release(block);
  return status();
}

cudaError_t cudaMemsetAsync(void* device, int value, size_t bytes, cudaStream_t stream) {
  if (!is_on_device(device, bytes)) return refuse("a memset is outside every allocation");
  return enqueue(stream, [=] { std::memset(device, value, bytes); });
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  if (is_on_device(to, bytes) != (kind == cudaMemcpyHostToDevice) ||
      is_on_device(from, bytes) != (kind == cudaMemcpyDeviceToHost))
    return refuse("a copy goes the wrong way, or outside an allocation");
  outside_capture("a copy of the host's pageable memory");
  return enqueue(stream, [=] { std::memcpy(to, from, bytes); });
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned /*flags*/) {
  *stream = new CUstream_st;
  return cudaSuccess;
}

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  delete stream;
  return run_queued();
}

cudaError_t cudaStreamSynchronize(cudaStream_t /*stream*/) {
  ++state.waits;
  outside_capture("waiting");
  return run_queued();
}

cudaError_t cudaEventCreate(cudaEvent_t* event) {
  *event = new CUevent_st;
  return cudaSuccess;
}

cudaError_t cudaEventDestroy(cudaEvent_t event) {
  delete event;
  return cudaSuccess;
}

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  outside_capture("recording a time");
  event->reached = std::make_shared<std::optional<double>>();
  return enqueue(stream, [reached = event->reached] { *reached = nightbench::steady_now(); });
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  if (!start->reached || !end->reached || !*start->reached || !*end->reached)
    return refuse("an event has not been reached yet");
  *milliseconds = static_cast<float>((**end->reached - **start->reached) * 1e3);
  return status();
}

cudaError_t cudaStreamBeginCapture(cudaStream_t /*stream*/, cudaStreamCaptureMode /*mode*/) {
  if (const cudaError_t error = outside_capture("a capture"); error != cudaSuccess) return error;
  capture = std::make_unique<CUgraph_st>();
  return cudaSuccess;
}

cudaError_t cudaStreamEndCapture(cudaStream_t /*stream*/, cudaGraph_t* graph) {
  *graph = capture.release();
  return *graph != nullptr ? status() : refuse("there is no capture to end");
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long /*flags*/) {
  *executable = new CUgraphExec_st{*graph};
  return cudaSuccess;
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  ++state.graph_launches;
  outside_capture("launching a graph");
  for (const std::function<void()>& node : executable->nodes) enqueue(stream, node);
  return status();
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) {
  delete graph;
  return cudaSuccess;
}

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  delete executable;
  return cudaSuccess;
}
// NOLINTEND(readability-identifier-naming)
