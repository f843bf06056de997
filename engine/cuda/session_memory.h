#pragma once

#include <vector>

#include "engine/cuda/runtime.h"
#include "engine/model/settings.h"

namespace nightbench::cuda {

// What a session keeps on the GPU from one step (a forward pass) to the next.
struct SessionState {
  SessionState(const Model& model, const Settings& settings, Memory::Mode mode);
  void initialise(const Gpu& gpu, const ModelConfig& config) const;

  Memory memory;
  std::vector<Cache> caches;  // [layer]
  size_t side_bytes = 0;      // of one layer's keys
  float* rotations = nullptr;
  Progress progress;
  Routing routing;  // for refinement: see docs/engines.md#adaptive-compute
};

// The temporary buffers for a step of up to `tokens` tokens per sequence.
struct Scratch {
  Scratch(const Model& model, const Settings& settings, size_t tokens, Memory::Mode mode);

  Memory memory;
  std::vector<Rows> buffers;  // by BufferId; Rows::count is not set
  void* staged = nullptr;     // the inputs of a product, for cuBLAS
  void* dequantized = nullptr;
  size_t dequantized_values = 0;
  float* scores = nullptr;
  float* partials = nullptr;
};

}  // namespace nightbench::cuda
