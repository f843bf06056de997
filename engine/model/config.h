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

// Refinement is optional extra work on each sequence's last token, after the model's ordinary layers (the
// backbone). Each pass adds a shared MLP and a router's best experts to the token's hidden state. The
// parameter `budget` is the most passes per token. The parameter `policy` says how many experts are computed,
// how many of those are kept (added in), and whether a sequence may halt early, as it may under the policy
// `controller`. This struct is the "refinement" key of config.json. See docs/engines.md#adaptive-compute.
struct RefinementConfig {
  size_t experts = 0;
  size_t expert_size = 0;    // the inner width of each expert's MLP
  size_t shared_size = 0;    // the inner width of the shared MLP
  size_t controller_k = 0;   // experts kept in each pass under `controller`
  float halt_threshold = 0;  // a sequence halts once its halting probabilities add up to this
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
