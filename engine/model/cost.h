#pragma once

// The least arithmetic and memory traffic that a step needs, from its shapes. Doubles avoid overflow.

#include <span>

#include "engine/model/settings.h"

namespace nightbench {

struct Cost {
  double operations = 0;  // a multiply-add is two; matrix products and attention only
  double bytes = 0;       // weights and KV cache, each read once for each use
};

// Refinement (docs/engines.md#adaptive-compute) depends on the data, so the back end supplies its `work`.
Cost step_cost(const Model& model, const Settings& settings, const StepShape& shape,
               const RefinementWork& work = {});

struct GenerationCost {
  Cost prefill;
  Cost decode;  // all its steps together
};

// `steps` has an entry for each new token.
GenerationCost generation_cost(const Model& model, const Settings& settings,
                               std::span<const RefinementWork> steps);

// Returns the size of the KV cache at full capacity, without a back end's padding.
double cache_bytes(const ModelConfig& config, const Settings& settings);

}  // namespace nightbench
