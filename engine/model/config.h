#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/files.h"
#include "base/names.h"
#include "engine/model/weight_types.h"

namespace nightbench {

// transformers' model_type of the text model.
NIGHTBENCH_ENUM(Architecture, llama, mistral, qwen2, qwen3, gpt2, mixtral, qwen3_moe, qwen3_5_text,
                qwen3_5_moe_text, gemma3_text, gemma4_text, gpt_oss)

// What is applied to each value x, and to the `factor` that the result is multiplied by.
struct Activation {
  enum class Kind {
    silu,
    gelu_tanh,
    sigmoid,
    soft_cap,       // limit * tanh(x / limit)
    clamped_swish,  // x * sigmoid(slope * x) * (factor + 1), with x <= limit and |factor| <= limit
  };
  Kind kind = Kind::silu;
  float limit = 0;
  float slope = 1;
};

// RoPE turns the pairs (i, pairs + i) of a head, and leaves the rest of the head as it is.
struct Rotation {
  std::vector<float> frequencies;  // [pairs] radians a position, scaling included
  float gain = 1;                  // of the turned values, under YaRN
};

// One kind of attention layer. A model has at most two: with a window and without.
struct AttentionConfig {
  size_t heads = 0;
  size_t kv_heads = 0;
  size_t head_size = 0;
  size_t window = 0;  // positions that a token sees, itself included; 0 is all
  float scale = 0;    // of the scores
  Rotation rotation{};
  bool values_are_keys = false;  // before the keys are normalized and turned
  size_t caches = 0;             // layers of this kind that have a KV cache of their own
};

inline constexpr size_t kMostTaps = 16;

// Gated delta-net layers, which keep a matrix for each value head in place of a KV cache.
struct DeltaNetConfig {
  size_t key_heads = 0;
  size_t value_heads = 0;
  size_t key_size = 0;
  size_t value_size = 0;
  size_t taps = 0;  // of the convolution over the queries, keys and values
  size_t layers = 0;
  bool tiles_heads = false;  // as in a GGUF, where neighbouring value heads have different key heads

  size_t channels() const { return 2 * key_heads * key_size + value_heads * value_size; }
  size_t key_head_of(size_t head) const {
    return tiles_heads ? head % key_heads : head / (value_heads / key_heads);
  }
};

// A mixture of experts within the layers.
struct ExpertsConfig {
  size_t count = 0;
  size_t kept = 0;           // for each token
  size_t size = 0;           // the inner width of each expert's MLP
  size_t shared_size = 0;    // of a gated expert that every token visits, if there is one
  bool renormalizes = true;  // the softmax is over the kept experts, and not over all
  size_t layers = 0;
};

struct LayerConfig {
  std::optional<size_t> attention;  // in ModelConfig::attention. Without one, the layer is a delta net
  bool shares_cache = false;        // with the last layer of its kind that has one
  size_t mlp_size = 0;              // 0 if the experts take the MLP's place
  bool has_experts = false;
};

// The parts that only some architectures have.
struct Blocks {
  bool qkv_bias = false;
  bool output_bias = false;
  bool mlp_bias = false;        // the router's and the experts' too
  bool head_norms = false;      // on each query and key head
  bool value_norm = false;      // on each value head, with no gains
  bool attention_gate = false;  // a sigmoid on attention's output
  bool sinks = false;           // a score in each head's softmax that belongs to no key
  bool output_norms = false;    // on what attention and the MLP add to the residual stream
  bool gains_add_one = false;   // a norm's gains are stored less one
  bool layer_gains = false;     // each layer ends by scaling the residual stream
  size_t layer_input_size = 0;  // of an embedding that each token has for each layer
  float embedding_scale = 1;
  float logit_cap = 0;
};

// What a GGUF's header says beside the model's sizes.
struct GgufFacts {
  std::string type;                            // of the whole file, such as Q4_K_M
  std::map<std::string, std::string> tensors;  // each one's type, by its name
};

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

// A parsed config.json or GGUF header, with alternative key names unified and defaults filled in.
struct ModelConfig {
  Architecture architecture = Architecture::llama;
  FloatType dtype = FloatType::f32;  // the type that random weights are written in
  size_t vocabulary = 0;
  size_t hidden = 0;
  size_t learned_positions = 0;  // 0 when positions are rotary
  float norm_epsilon = 0;
  Activation activation;
  bool tied_embeddings = false;
  Blocks blocks;
  std::vector<LayerConfig> layers;
  std::vector<AttentionConfig> attention;
  std::optional<DeltaNetConfig> delta_net;
  std::optional<ExpertsConfig> experts;
  std::optional<RefinementConfig> refinement;

  // How the checkpoint holds its tensors.
  bool is_multimodal = false;           // the text model's lie beside those of other media
  bool has_mxfp4_experts = false;       // in safetensors, as gpt-oss is published
  std::vector<WeightType> block_types;  // that the matrices of a check's model take in turn
  std::optional<GgufFacts> gguf;
};

// Throws an `unsupported` error that names any feature the engine lacks, and an input error for a config
// that is malformed. `file` goes in front of the message.
ModelConfig parse_config(std::string_view text, const std::string& file);
// `model` is a folder with a config.json, or the first file of a GGUF.
ModelConfig read_config(const Path& model);

}  // namespace nightbench
