#include "engine/model/presets.h"

#include "base/json.h"

namespace nightbench {
namespace {

// Through the canonical form, so that reformatting this file changes no hash.
std::string config_text(std::string_view shared, const auto&... others) {
  Json config = parse_json(shared);
  (config.update(parse_json(others)), ...);
  return canonical_json(config) + "\n";
}

constexpr std::string_view kLlamaBase = R"({"model_type": "llama", "architectures": ["LlamaForCausalLM"],
    "hidden_act": "silu", "rms_norm_eps": 1e-5, "rope_theta": 10000.0, "max_position_embeddings": 8192,
    "tie_word_embeddings": true, "torch_dtype": "float32"})";

constexpr std::string_view kGpt2Base = R"({"model_type": "gpt2", "architectures": ["GPT2LMHeadModel"],
    "activation_function": "gelu_new", "layer_norm_epsilon": 1e-5, "torch_dtype": "float32"})";

constexpr std::string_view kOddSizes = R"({"vocab_size": 211, "hidden_size": 54, "intermediate_size": 101,
    "num_hidden_layers": 2, "num_attention_heads": 6, "num_key_value_heads": 2, "head_dim": 18})";

constexpr std::string_view kOddRefinement = R"({"refinement": {"expert_size": 21, "shared_size": 37}})";

// The large epsilon keeps the norm of a delta net's output from magnifying errors where a query and a key are
// nearly orthogonal.
constexpr std::string_view kOddDeltaNet =
    R"({"rms_norm_eps": 0.002, "full_attention_interval": 2, "partial_rotary_factor": 0.35,
    "linear_num_key_heads": 2, "linear_num_value_heads": 4, "linear_key_head_dim": 10, "linear_value_head_dim": 19})";

constexpr std::string_view kMixtralBase =
    R"({"model_type": "mixtral", "architectures": ["MixtralForCausalLM"],
    "num_key_value_heads": 8, "num_local_experts": 8, "num_experts_per_tok": 2, "rms_norm_eps": 1e-5,
    "rope_theta": 1000000.0, "torch_dtype": "bfloat16"})";

constexpr std::string_view kQwen3MoeBase =
    R"({"model_type": "qwen3_moe", "architectures": ["Qwen3MoeForCausalLM"],
    "vocab_size": 151936, "num_key_value_heads": 4, "head_dim": 128, "num_experts": 128, "num_experts_per_tok": 8,
    "norm_topk_prob": true, "decoder_sparse_step": 1, "mlp_only_layers": [], "rms_norm_eps": 1e-6,
    "rope_theta": 1000000.0, "max_position_embeddings": 40960, "tie_word_embeddings": false,
    "torch_dtype": "bfloat16"})";

constexpr std::string_view kQwen35Base =
    R"({"model_type": "qwen3_5_text", "architectures": ["Qwen3_5ForCausalLM"],
    "vocab_size": 248320, "head_dim": 256, "full_attention_interval": 4, "linear_num_key_heads": 16,
    "linear_key_head_dim": 128, "linear_value_head_dim": 128, "linear_conv_kernel_dim": 4, "rms_norm_eps": 1e-6,
    "rope_parameters": {"rope_type": "default", "rope_theta": 10000000.0, "partial_rotary_factor": 0.25},
    "max_position_embeddings": 262144, "dtype": "bfloat16"})";

constexpr std::string_view kQwen35MoeBase = R"({"model_type": "qwen3_5_moe_text",
    "architectures": ["Qwen3_5MoeForCausalLM"], "num_key_value_heads": 2})";

constexpr std::string_view kGemma3Base =
    R"({"model_type": "gemma3_text", "architectures": ["Gemma3ForCausalLM"],
    "sliding_window_pattern": 6, "rope_theta": 1000000.0, "rope_local_base_freq": 10000.0, "rms_norm_eps": 1e-6,
    "torch_dtype": "bfloat16"})";

constexpr std::string_view kGemma4Base =
    R"({"model_type": "gemma4_text", "architectures": ["Gemma4ForCausalLM"],
    "vocab_size": 262144, "head_dim": 256, "global_head_dim": 512, "sliding_window": 1024, "attention_k_eq_v": true,
    "hidden_size_per_layer_input": 0, "num_kv_shared_layers": 0, "final_logit_softcapping": 30.0,
    "rms_norm_eps": 1e-6, "dtype": "bfloat16"})";

constexpr std::string_view kGptOssBase = R"({"model_type": "gpt_oss", "architectures": ["GptOssForCausalLM"],
    "vocab_size": 201088, "hidden_size": 2880, "intermediate_size": 2880, "num_attention_heads": 64,
    "num_key_value_heads": 8, "head_dim": 64, "sliding_window": 128, "num_experts_per_tok": 4,
    "rms_norm_eps": 1e-5, "rope_theta": 150000.0, "rope_scaling": {"rope_type": "yarn", "factor": 32.0,
    "beta_fast": 32.0, "beta_slow": 1.0, "truncate": false, "original_max_position_embeddings": 4096},
    "quantization_config": {"quant_method": "mxfp4", "modules_to_not_convert": ["model.layers.*.self_attn",
    "model.layers.*.mlp.router", "model.embed_tokens", "lm_head"]}, "dtype": "bfloat16"})";

// Every `period`th layer has full attention, and the others a window.
std::string layer_types_text(size_t layers, size_t period) {
  Json config = {{"num_hidden_layers", layers}};
  for (size_t layer = 1; layer <= layers; ++layer)
    config["layer_types"].push_back(layer % period == 0 ? "full_attention" : "sliding_attention");
  return canonical_json(config);
}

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
    case Architecture::qwen3:
      return config_text(kOddSizes,
                         R"({"model_type": "qwen3", "rope_scaling": {"rope_type": "yarn", "factor": 4.0,
          "original_max_position_embeddings": 64}})");
    case Architecture::mixtral:
      return config_text(kOddSizes,
                         R"({"model_type": "mixtral", "num_local_experts": 5, "intermediate_size": 43})");
    case Architecture::qwen3_moe:
      return config_text(kOddSizes,
                         R"({"model_type": "qwen3_moe", "num_experts": 19, "num_experts_per_tok": 3,
          "moe_intermediate_size": 21, "mlp_only_layers": [0]})");
    case Architecture::qwen3_5_text:
      return config_text(kOddSizes, kOddDeltaNet, R"({"model_type": "qwen3_5_text"})");
    case Architecture::qwen3_5_moe_text:
      return config_text(kOddSizes, kOddDeltaNet, R"({"model_type": "qwen3_5_moe_text", "num_experts": 7,
          "num_experts_per_tok": 2, "moe_intermediate_size": 21, "shared_expert_intermediate_size": 35,
          "attention_bias": true})");
    case Architecture::gemma3_text:
      return config_text(kOddSizes,
                         R"({"model_type": "gemma3_text", "sliding_window": 7, "sliding_window_pattern": 2,
          "query_pre_attn_scalar": 24, "final_logit_softcapping": 2.0})");
    case Architecture::gemma4_text:
      return config_text(kOddSizes,
                         R"({"model_type": "gemma4_text", "num_hidden_layers": 4, "intermediate_size": 21,
          "layer_types": ["sliding_attention", "full_attention", "sliding_attention", "full_attention"],
          "sliding_window": 11, "num_kv_shared_layers": 2, "use_double_wide_mlp": true, "global_head_dim": 24,
          "attention_k_eq_v": true, "num_global_key_value_heads": 1, "hidden_size_per_layer_input": 19,
          "vocab_size_per_layer_input": 211, "enable_moe_block": true, "num_experts": 5, "top_k_experts": 2,
          "moe_intermediate_size": 19})");
    case Architecture::gpt_oss:
      return config_text(kOddSizes, R"({"model_type": "gpt_oss", "sliding_window": 7, "num_local_experts": 6,
          "num_experts_per_tok": 2, "intermediate_size": 37, "swiglu_limit": 1.5})");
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
      {"mixtral-8x7b", config_text(kMixtralBase, R"({"vocab_size": 32000, "hidden_size": 4096,
          "intermediate_size": 14336, "num_hidden_layers": 32, "num_attention_heads": 32})")},
      {"mixtral-8x22b", config_text(kMixtralBase, R"({"vocab_size": 32000, "hidden_size": 6144,
          "intermediate_size": 16384, "num_hidden_layers": 56, "num_attention_heads": 48})")},
      {"qwen3-30b-a3b", config_text(kQwen3MoeBase, R"({"hidden_size": 2048, "intermediate_size": 6144,
          "moe_intermediate_size": 768, "num_hidden_layers": 48, "num_attention_heads": 32})")},
      {"qwen3-235b-a22b", config_text(kQwen3MoeBase, R"({"hidden_size": 4096, "intermediate_size": 12288,
          "moe_intermediate_size": 1536, "num_hidden_layers": 94, "num_attention_heads": 64})")},
      {"qwen3.5-0.8b", config_text(kQwen35Base, R"({"hidden_size": 1024, "intermediate_size": 3584,
          "num_hidden_layers": 24, "num_attention_heads": 8, "num_key_value_heads": 2,
          "linear_num_value_heads": 16, "tie_word_embeddings": true})")},
      {"qwen3.5-27b", config_text(kQwen35Base, R"({"hidden_size": 5120, "intermediate_size": 17408,
          "num_hidden_layers": 64, "num_attention_heads": 24, "num_key_value_heads": 4,
          "linear_num_value_heads": 48})")},
      {"qwen3.5-35b-a3b",
       config_text(kQwen35Base, kQwen35MoeBase, R"({"hidden_size": 2048, "num_hidden_layers": 40,
          "num_attention_heads": 16, "linear_num_value_heads": 32, "num_experts": 256, "num_experts_per_tok": 8,
          "moe_intermediate_size": 512, "shared_expert_intermediate_size": 512})")},
      {"qwen3.5-397b-a17b",
       config_text(kQwen35Base, kQwen35MoeBase, R"({"hidden_size": 4096, "num_hidden_layers": 60,
          "num_attention_heads": 32, "linear_num_value_heads": 64, "num_experts": 512, "num_experts_per_tok": 10,
          "moe_intermediate_size": 1024, "shared_expert_intermediate_size": 1024})")},
      {"gemma3-1b", config_text(kGemma3Base, R"({"vocab_size": 262144, "hidden_size": 1152,
          "intermediate_size": 6912, "num_hidden_layers": 26, "num_attention_heads": 4, "num_key_value_heads": 1,
          "head_dim": 256, "query_pre_attn_scalar": 256, "sliding_window": 512})")},
      {"gemma3-27b", config_text(kGemma3Base, R"({"vocab_size": 262208, "hidden_size": 5376,
          "intermediate_size": 21504, "num_hidden_layers": 62, "num_attention_heads": 32, "num_key_value_heads": 16,
          "head_dim": 128, "query_pre_attn_scalar": 168, "sliding_window": 1024,
          "rope_scaling": {"rope_type": "linear", "factor": 8.0}})")},
      {"gemma4-e2b", config_text(kGemma4Base, layer_types_text(35, 5), R"({"hidden_size": 1536,
          "intermediate_size": 6144, "num_attention_heads": 8, "num_key_value_heads": 1, "sliding_window": 512,
          "attention_k_eq_v": false, "hidden_size_per_layer_input": 256, "vocab_size_per_layer_input": 262144,
          "num_kv_shared_layers": 20, "use_double_wide_mlp": true})")},
      {"gemma4-26b-a4b", config_text(kGemma4Base, layer_types_text(30, 6), R"({"hidden_size": 2816,
          "intermediate_size": 2112, "num_attention_heads": 16, "num_key_value_heads": 8,
          "num_global_key_value_heads": 2, "enable_moe_block": true, "num_experts": 128, "top_k_experts": 8,
          "moe_intermediate_size": 704})")},
      {"gemma4-31b", config_text(kGemma4Base, layer_types_text(60, 6), R"({"hidden_size": 5376,
          "intermediate_size": 21504, "num_attention_heads": 32, "num_key_value_heads": 16,
          "num_global_key_value_heads": 4})")},
      {"gpt-oss-20b", config_text(kGptOssBase, layer_types_text(24, 2), R"({"num_local_experts": 32})")},
      {"gpt-oss-120b", config_text(kGptOssBase, layer_types_text(36, 2), R"({"num_local_experts": 128})")},
  };
  return table;
}

std::string check_config(Architecture architecture, bool with_refinement) {
  return config_text(plain_check_config(architecture), with_refinement ? kOddRefinement : "{}");
}

std::string block_check_config(const std::vector<WeightType>& types, bool with_refinement) {
  return config_text(
      R"({"model_type": "qwen3_moe", "vocab_size": 211, "hidden_size": 256, "num_hidden_layers": 1,
      "num_attention_heads": 4, "num_key_value_heads": 1, "num_experts": 3, "num_experts_per_tok": 2,
      "moe_intermediate_size": 256})",
      canonical_json({{"block_types", encode(types)}}), with_refinement ? kOddRefinement : "{}");
}

}  // namespace nightbench
