#include "engine/model/presets.h"

#include "base/json.h"

namespace nightbench {
namespace {

// Through the canonical form, so that reformatting this file changes no hash.
std::string config_text(std::string_view shared, std::string_view own) {
  Json config = parse_json(shared);
  config.update(parse_json(own));
  return canonical_json(config) + "\n";
}

constexpr std::string_view kLlamaBase = R"({"model_type": "llama", "architectures": ["LlamaForCausalLM"],
    "hidden_act": "silu", "rms_norm_eps": 1e-5, "rope_theta": 10000.0, "max_position_embeddings": 8192,
    "tie_word_embeddings": true, "torch_dtype": "float32"})";

constexpr std::string_view kGpt2Base = R"({"model_type": "gpt2", "architectures": ["GPT2LMHeadModel"],
    "activation_function": "gelu_new", "layer_norm_epsilon": 1e-5, "torch_dtype": "float32"})";

constexpr std::string_view kOddSizes = R"({"vocab_size": 211, "hidden_size": 54, "intermediate_size": 101,
    "num_hidden_layers": 2, "num_attention_heads": 6, "num_key_value_heads": 2, "head_dim": 18})";

std::string plain_check_config(Architecture architecture) {
  switch (architecture) {
    case Architecture::llama:
      return config_text(kOddSizes, R"({"model_type": "llama", "tie_word_embeddings": true,
          "attention_bias": true, "mlp_bias": true, "rope_scaling": {"rope_type": "llama3", "factor": 8.0,
          "low_freq_factor": 1.0, "high_freq_factor": 4.0, "original_max_position_embeddings": 64}})");
    case Architecture::mistral:
      return config_text(kOddSizes, R"({"model_type": "mistral", "sliding_window": 7})");
    case Architecture::qwen2:
      return config_text(kOddSizes, R"({"model_type": "qwen2", "use_sliding_window": true,
          "sliding_window": 11, "max_window_layers": 1})");
    case Architecture::qwen3: return config_text(kOddSizes, R"({"model_type": "qwen3"})");
    default:
      return config_text(kGpt2Base, R"({"vocab_size": 211, "n_embd": 51, "n_layer": 2, "n_head": 3,
          "n_inner": 101, "n_positions": 300})");
  }
}

}  // namespace

const std::map<std::string, std::string>& presets() {
  static const std::map<std::string, std::string> table = {
      {"tiny", config_text(kLlamaBase, R"({"vocab_size": 4096, "hidden_size": 64, "intermediate_size": 192,
          "num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2,
          "tie_word_embeddings": false})")},
      {"dim256", config_text(kLlamaBase, R"({"vocab_size": 1024, "hidden_size": 256, "intermediate_size": 768,
          "num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 4,
          "tie_word_embeddings": false})")},
      {"adaptive-103m", config_text(kLlamaBase, R"({"vocab_size": 32000, "hidden_size": 1024,
          "intermediate_size": 3584, "num_hidden_layers": 5, "num_attention_heads": 16,
          "num_key_value_heads": 8, "refinement": {"num_experts": 16, "expert_size": 656,
          "shared_size": 1920, "controller_k": 2, "halt_threshold": 1.0}})")},
      {"smollm2-135m", config_text(kLlamaBase, R"({"vocab_size": 49152, "hidden_size": 576,
          "intermediate_size": 1536, "num_hidden_layers": 30, "num_attention_heads": 9,
          "num_key_value_heads": 3, "rope_theta": 100000.0, "torch_dtype": "bfloat16"})")},
      {"gpt2", config_text(kGpt2Base, R"({"vocab_size": 50257, "n_embd": 768, "n_layer": 12, "n_head": 12,
          "n_positions": 1024})")},
      {"llama-1b", config_text(kLlamaBase, R"({"vocab_size": 128256, "hidden_size": 2048,
          "intermediate_size": 8192, "num_hidden_layers": 16, "num_attention_heads": 32,
          "num_key_value_heads": 8, "max_position_embeddings": 131072, "rope_theta": 500000.0,
          "rope_scaling": {"rope_type": "llama3", "factor": 32.0, "low_freq_factor": 1.0,
          "high_freq_factor": 4.0, "original_max_position_embeddings": 8192}, "torch_dtype": "bfloat16"})")},
      {"llama-8b", config_text(kLlamaBase, R"({"vocab_size": 128256, "hidden_size": 4096,
          "intermediate_size": 14336, "num_hidden_layers": 32, "num_attention_heads": 32,
          "num_key_value_heads": 8, "max_position_embeddings": 131072, "rope_theta": 500000.0,
          "rope_scaling": {"rope_type": "llama3", "factor": 8.0, "low_freq_factor": 1.0,
          "high_freq_factor": 4.0, "original_max_position_embeddings": 8192}, "tie_word_embeddings": false,
          "torch_dtype": "bfloat16"})")},
  };
  return table;
}

std::string check_config(Architecture architecture, bool with_refinement) {
  return config_text(plain_check_config(architecture),
                     with_refinement ? R"({"refinement": {"expert_size": 21, "shared_size": 37}})" : "{}");
}

}  // namespace nightbench
