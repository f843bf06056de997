#include "engine/model/settings.h"

#include "machine/host.h"

namespace nightbench {

Settings settings_for(const KnownParams& params, const ModelConfig& config) {
  Settings settings;
  settings.precision = params.precision;
  settings.threads = params.threads ? *params.threads : static_cast<size_t>(allotted_cores());
  settings.batch = params.batch;
  settings.prompt_len = params.prompt_len;
  settings.capacity = params.max_sequence_len;
  settings.attention = params.attn_backend;
  settings.dynamic = params.dynamic;
  settings.multiplier = params.dynamic_length_multiplier;

  const size_t positions = settings.prompt_len + params.new_tokens - 1;
  if (config.learned_positions > 0 && positions > config.learned_positions) {
    throw unsupported_error("prompt_len + new_tokens - 1 is {}, but the model has only {} positions",
                            positions, config.learned_positions);
  }
  settings.compile = params.compile;

  const auto policy = params.policy;
  if (policy == Policy::budget0) return settings;
  if (!config.refinement)
    throw unsupported_error("the model has no refinement block for the policy {} to run", name_of(policy));
  settings.budget = params.budget;
  settings.halts = policy == Policy::controller;
  settings.kept_experts = settings.halts ? config.refinement->controller_k : params.forced_k.value();
  settings.computed_experts =
      policy == Policy::dense_forced ? config.refinement->experts : settings.kept_experts;
  if (settings.kept_experts > config.refinement->experts) {
    throw unsupported_error("forced_k is {}, but the model has {} experts", settings.kept_experts,
                            config.refinement->experts);
  }
  return settings;
}

FloatType float_type_of(Precision precision) {
  if (precision == Precision::fp32) return FloatType::f32;
  return precision == Precision::bf16 ? FloatType::bf16 : FloatType::f16;
}

}  // namespace nightbench
