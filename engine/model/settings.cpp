#include "engine/model/settings.h"

#include "core/gguf_names.h"
#include "machine/host.h"

namespace nightbench {

Settings settings_for(const KnownParams& params, const ModelConfig& config) {
  Settings settings;
  settings.precision = config.gguf ? precision_of_gguf(*config.gguf) : params.precision;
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
  if (config.attention.empty() &&
      (settings.attention != AttentionKernel::flash || !settings.dynamic || settings.multiplier > 0)) {
    throw unsupported_error(
        "the model has no attention layer for attn_backend, dynamic or dynamic_length_multiplier to change");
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

RouteRule::RouteRule(const Route& route, const ModelConfig& config, const Settings& settings)
    : experts(route.layer ? config.experts->count : config.refinement->experts),
      kept(route.layer ? config.experts->kept : settings.kept_experts),
      computed(route.layer ? kept : settings.computed_experts),
      renormalizes(!route.layer || config.experts->renormalizes) {}

Precision precision_of_gguf(const GgufFacts& gguf) {
  return precision_of_gguf_type(gguf.type).value_or(Precision::int4);
}

WeightType type_in_memory(const Weight& matrix, Precision precision) {
  if (matrix.type) return *matrix.type;
  if (!is_quantized(precision)) return weight_type_of(float_type_of(precision));
  return precision == Precision::int8 ? WeightType::q8_0 : WeightType::q4_0;
}

std::set<WeightType> stored_block_types(const Model& model) {
  std::set<WeightType> types;
  for (const Weight& weight : model.weights) {
    if (weight.type && is_quantized(*weight.type)) types.insert(*weight.type);
  }
  return types;
}

FloatType float_type_of(Precision precision) {
  if (precision == Precision::fp32) return FloatType::f32;
  return precision == Precision::bf16 ? FloatType::bf16 : FloatType::f16;
}

}  // namespace nightbench
