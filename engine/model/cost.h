#pragma once

// The least arithmetic and memory traffic that a step needs, from its shapes. Doubles avoid overflow.

#include <span>

#include "engine/model/settings.h"

namespace nightbench {

struct Cost {
  double operations = 0;  // a multiply-add is two; matrix products, attention and the delta rule only
  double bytes = 0;       // weights, KV cache and recurrent state, each read once for each use
};

// Which experts run, and how long refinement does, depends on the data. So the back end supplies that `work`.
Cost step_cost(const Model& model, const Settings& settings, const StepShape& shape,
               const StepWork& work = {});

struct GenerationCost {
  Cost prefill;
  Cost decode;  // all its steps together
};

// `steps` has an entry for each new token.
GenerationCost generation_cost(const Model& model, const Settings& settings, std::span<const StepWork> steps);

// Returns the size of the KV cache at full capacity and of any recurrent state, without a back end's padding.
double cache_bytes(const ModelConfig& config, const Settings& settings);

}  // namespace nightbench
