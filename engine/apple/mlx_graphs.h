#pragma once

// A model's operations as MLX's lazy graphs. Each is a function of its inputs and the shape alone, so that it
// can be compiled. A state is [sequences, 1, hidden], and logits are [sequences, 1, vocabulary].

#include "engine/apple/mlx_weights.h"

namespace nightbench::apple {

using Arrays = std::vector<mx::array>;

// `step` is one forward pass. `pass` and `finish` are refinement: see docs/engines.md#adaptive-compute.
enum class Part {
  step,    // tokens [batch, n], filled, the cache -> logits, state, the layers' chosen experts, the cache
  pass,    // state -> state, halting, the experts that were computed
  finish,  // state, logits -> logits
};

// What a session keeps, as zeros: each kind of attention's keys and values, cache by cache, and then each
// delta net's state and last inputs.
Arrays empty_cache(const ModelConfig& config, const Settings& settings);

Arrays build_graph(const Model& model, const MlxWeights& weights, const Settings& settings, Part part,
                   const StepShape& shape, const Arrays& inputs);

}  // namespace nightbench::apple
