#pragma once

#include <algorithm>
#include <cstddef>
#include <set>

#include "core/known_params.h"
#include "core/parameters.h"
#include "engine/model/model.h"
#include "engine/model/quantization.h"

namespace nightbench {

// How many query tokens `mem_efficient` attention handles at a time on a GPU. The prompt of the agent's
// correctness check must span two such chunks.
inline constexpr size_t kScoreChunk = 96;

// How a model is run. The last four members are for refinement: see docs/engines.md#adaptive-compute.
struct Settings {
  Precision precision = Precision::fp32;
  size_t threads = 1;
  size_t batch = 1;
  size_t prompt_len = 1;  // the most tokens that one step adds to a sequence
  size_t capacity = 1;    // of the KV cache, in positions
  AttentionKernel attention = AttentionKernel::flash;
  bool dynamic = true;    // attend over only the filled part of the cache
  size_t multiplier = 0;  // dynamic_length_multiplier: rounds the attended length up
  bool compile = false;
  size_t budget = 0;            // the most refinement passes for each token
  size_t kept_experts = 0;      // experts whose outputs are added in, per sequence and pass
  size_t computed_experts = 0;  // more than are kept only under dense_forced
  bool halts = false;           // a sequence may stop before its budget

  // The shape of the step that adds `tokens` to a cache that holds `filled`.
  StepShape shape(size_t filled, size_t tokens) const {
    const size_t bucket = std::max<size_t>(multiplier, 1);
    const size_t rounded = (filled + tokens + bucket - 1) / bucket * bucket;
    return {batch, tokens, dynamic ? std::min(rounded, capacity) : capacity, computed_experts};
  }
  // The positions that a cache of this kind holds. Position p lies in slot p % slots.
  size_t slots(const AttentionConfig& kind) const {
    return kind.window > 0 ? std::min(kind.window, capacity) : capacity;
  }
  // The step as that kind of attention sees it. A prompt that is longer than the slots is attended in scratch
  // memory, which all layers of the kind share.
  StepShape shape_for(const AttentionConfig& kind, StepShape step) const {
    step.attended = std::max(step.tokens, std::min(step.attended, slots(kind)));
    return step;
  }
  // Throws unless a step of `tokens` fits after `filled`. Only the first step can have several.
  void check_step(size_t filled, size_t tokens) const {
    if (tokens == 0 || (tokens > 1 ? filled > 0 || tokens > prompt_len : filled >= capacity))
      throw input_error("a step of {} tokens after {} does not fit the session", tokens, filled);
  }
  Settings without_refinement() const {
    Settings backbone = *this;
    backbone.budget = backbone.kept_experts = backbone.computed_experts = 0;
    backbone.halts = false;
    return backbone;
  }
  StepShape refinement_shape(size_t sequences) const { return {sequences, 1, 0, computed_experts}; }
};

// How one Route chooses.
struct RouteRule {
  RouteRule(const Route& route, const ModelConfig& config, const Settings& settings);

  size_t experts;
  size_t kept;
  size_t computed;
  bool renormalizes;  // see ExpertsConfig
};

// The work of one step that depends on the data.
struct StepWork {
  size_t passes = 0;         // the most refinement passes that any sequence took
  size_t rows = 0;           // the sum of all sequences' passes
  size_t experts = 0;        // the sum over passes of the experts that any sequence visited
  size_t layer_experts = 0;  // the sum over the model's layers of the experts that any token visited
};

// Throws `unsupported` for what the model or the engine cannot do. A GGUF decides its own precision.
Settings settings_for(const KnownParams& params, const ModelConfig& config);

// What a GGUF runs at. Every quantized file but Q8_0 counts as int4, which gives it a cache in fp16.
Precision precision_of_gguf(const GgufFacts& gguf);

// The type of the KV cache, and of the matrices unless they are quantized.
FloatType float_type_of(Precision precision);

// The type that a back end holds a matrix in.
WeightType type_in_memory(const Weight& matrix, Precision precision);
// The block types that the model's own files give its matrices.
std::set<WeightType> stored_block_types(const Model& model);

}  // namespace nightbench
