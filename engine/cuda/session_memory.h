#pragma once

#include <vector>

#include "engine/cuda/runtime.h"
#include "engine/model/settings.h"

namespace nightbench::cuda {

// What a session keeps on the GPU from one step (a forward pass) to the next.
struct SessionState {
  SessionState(const Model& model, const Settings& settings, Memory::Mode mode);
  void initialise(const Gpu& gpu, const ModelConfig& config, const Settings& settings) const;

  struct OfKind {
    std::vector<Cache> caches;
    float* rotations = nullptr;
  };
  struct OfDeltaNet {
    float* states;
    float* earlier;
  };

  Memory memory;
  std::vector<OfKind> attention;
  std::vector<OfDeltaNet> delta_nets;
  Progress progress;
  Work* work = nullptr;  // null unless the work depends on the data
  int* route_counts = nullptr;
  Refining refining;
};

// The temporary buffers for a step of up to `tokens` tokens per sequence.
struct Scratch {
  Scratch(const Model& model, const Settings& settings, size_t tokens, Memory::Mode mode);
  void initialise(const Gpu& gpu, const Settings& settings) const;

  Memory memory;
  std::vector<Rows> buffers;   // by BufferId; Rows::count is not set
  std::vector<Cache> prompts;  // [kind of attention], for a prompt that is longer than its slots
  void* staged = nullptr;      // the inputs of a product, for tensor cores
  void* dequantized = nullptr;
  size_t dequantized_values = 0;
  float* scores = nullptr;
  float* partials = nullptr;
  // As in Routing. `chosen` has each layer's, and then refinement's.
  int* routes = nullptr;
  int* visited = nullptr;
  int* chosen = nullptr;
  float* route_weights = nullptr;
};

}  // namespace nightbench::cuda
