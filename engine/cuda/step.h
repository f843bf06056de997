#pragma once

#include "engine/cuda/device_weights.h"
#include "engine/cuda/session_memory.h"

namespace nightbench::cuda {

// All that a step (one forward pass) reads and writes.
struct StepContext {
  const Gpu& gpu;
  const Model& model;
  const Settings& settings;
  const DeviceWeights& weights;
  const SessionState& state;
  const Scratch& scratch;
};

// Queues a whole step without waiting: it reads its tokens on the device, and leaves the next tokens there.
// The launches depend only on `shape`, so they can be captured in a CUDA graph.
void enqueue_step(const StepContext& context, const StepShape& shape);

}  // namespace nightbench::cuda
