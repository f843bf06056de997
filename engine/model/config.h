#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.h"
#include "base/names.h"
#include "engine/model/half.h"

namespace nightbench {

NIGHTBENCH_ENUM(Architecture, llama, mistral, qwen2, qwen3, gpt2)

enum class Activation { silu, gelu_tanh };

// The adaptive-compute block, under the key "refinement". See docs/engines.md.
struct RefinementConfig {
  size_t experts = 0;
  size_t expert_size = 0;
  size_t shared_size = 0;
  size_t controller_k = 0;
  float halt_threshold = 0;
};

// A parsed config.json, with alternative key names unified and defaults filled in.
struct ModelConfig {
  Architecture architecture = Architecture::llama;
  FloatType dtype = FloatType::f32;  // the type that random weights are written in
  size_t vocabulary = 0;
  size_t hidden = 0;
  size_t intermediate = 0;
  size_t layers = 0;
  size_t heads = 0;
  size_t kv_heads = 0;
  size_t head_size = 0;
  size_t learned_positions = 0;         // 0 when positions are rotary
  std::vector<float> rope_frequencies;  // [head_size / 2] radians a position, scaling included
  std::vector<size_t> windows;          // [layers] positions that a token sees, itself included; 0 is all
  float norm_epsilon = 0;
  Activation activation = Activation::silu;
  bool tied_embeddings = false;
  bool qkv_bias = false;
  bool output_bias = false;
  bool mlp_bias = false;
  std::optional<RefinementConfig> refinement;
};

// Throws an `unsupported` error that names any feature the engine lacks, and an input error for a config
// that is malformed. `file` goes in front of the message.
ModelConfig parse_config(std::string_view text, const std::string& file);
ModelConfig read_config(const Path& folder);

}  // namespace nightbench
