#include "engine/model/settings.h"

#include "machine/host.h"

namespace nightbench {

Settings settings_for(const Params& params, const ModelConfig& config) {
  const auto count = [&](const char* name) { return static_cast<size_t>(param(params, name).integer()); };
  Settings settings;
  settings.precision = choice<Precision>(params, "precision");
  settings.threads =
      param(params, "threads").is_integer() ? count("threads") : static_cast<size_t>(allotted_cores());
  settings.batch = count("batch");
  settings.prompt_len = count("prompt_len");
  settings.capacity = count("max_sequence_len");
  settings.attention = choice<AttentionKernel>(params, "attn_backend");
  settings.dynamic = param(params, "dynamic").flag();
  settings.multiplier = count("dynamic_length_multiplier");

  const size_t positions = settings.prompt_len + count("new_tokens") - 1;
  if (config.learned_positions > 0 && positions > config.learned_positions) {
    throw unsupported_error("prompt_len + new_tokens - 1 is {}, but the model has only {} positions",
                            positions, config.learned_positions);
  }
  settings.compile = param(params, "compile").flag();

  const auto policy = choice<Policy>(params, "policy");
  if (policy == Policy::budget0) return settings;
  if (!config.refinement)
    throw unsupported_error("the model has no refinement block for the policy {} to run", name_of(policy));
  settings.budget = count("budget");
  settings.halts = policy == Policy::controller;
  settings.kept_experts = settings.halts ? config.refinement->controller_k : count("forced_k");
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
