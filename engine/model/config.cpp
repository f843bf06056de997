#include "engine/model/config.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/model_folder.h"
#include "engine/model/config_keys.h"

namespace nightbench {
namespace {

size_t read_layer_count(ConfigKeys& keys, const std::string& key) {
  constexpr size_t kMostLayers = 1024;
  const size_t layers = keys.size(key);
  if (layers > kMostLayers) throw input_error("{} is above the limit of {}", key, kMostLayers);
  return layers;
}

Activation read_activation(ConfigKeys& keys, const std::string& key, const char* fallback) {
  const std::string name = keys.get<std::string>(key).value_or(fallback);
  if (name == "silu" || name == "swish") return Activation::silu;
  if (name == "gelu_new" || name == "gelu_pytorch_tanh") return Activation::gelu_tanh;
  keys.refuse(key);
}

FloatType read_dtype(ConfigKeys& keys) {
  const std::string old_spelling = keys.get<std::string>("torch_dtype").value_or("");
  const std::string name = keys.get<std::string>("dtype").value_or(old_spelling);
  if (name == "float16") return FloatType::f16;
  return name == "bfloat16" ? FloatType::bf16 : FloatType::f32;
}

// Llama 3 leaves short wavelengths alone, slows long ones by `factor`, and blends those between.
void scale_as_llama3(ConfigKeys& rope, std::vector<float>& frequencies) {
  const double factor = rope.positive("factor");
  const double low = rope.positive("low_freq_factor");
  const double high = rope.positive("high_freq_factor");
  const double context = rope.positive("original_max_position_embeddings");
  if (high <= low) throw input_error("high_freq_factor must be above low_freq_factor");
  for (float& frequency : frequencies) {
    const double turns = context * frequency / (2 * std::numbers::pi);
    const double kept = std::clamp((turns - low) / (high - low), 0.0, 1.0);
    frequency = static_cast<float>(std::lerp(frequency / factor, double{frequency}, kept));
  }
}

// transformers 4 has rope_theta beside rope_scaling; transformers 5 has both within rope_parameters.
std::vector<float> read_rope(ConfigKeys& keys, size_t head_size) {
  if (head_size % 2 != 0) throw input_error("rotary positions need an even head_dim, not {}", head_size);
  const Json none = Json::object();
  const Json* current = keys.find("rope_parameters");
  const Json* old = keys.find("rope_scaling");
  const Json* chosen = old != nullptr ? old : current;
  if (old != nullptr && current != nullptr && *old != *current)
    throw input_error("rope_scaling and rope_parameters disagree");
  ConfigKeys rope(chosen != nullptr ? *chosen : none, old != nullptr ? "rope_scaling." : "rope_parameters.");
  keys.require("partial_rotary_factor", 1.0);
  rope.require("partial_rotary_factor", 1.0);

  const double theta = rope.positive("rope_theta", keys.positive("rope_theta", 10000));
  std::vector<float> frequencies(head_size / 2);
  for (size_t i = 0; i < frequencies.size(); ++i) {
    // Rounded as transformers rounds it: at position 10,000 one bit of a frequency shows in the logits.
    const float exponent = static_cast<float>(2 * i) / static_cast<float>(head_size);
    frequencies[i] = 1.0F / static_cast<float>(std::pow(theta, double{exponent}));
  }
  const std::string old_type = rope.get<std::string>("type").value_or("default");
  const std::string type = rope.get<std::string>("rope_type").value_or(old_type);
  if (type == "llama3") {
    scale_as_llama3(rope, frequencies);
  } else if (type == "linear") {
    const auto factor = static_cast<float>(rope.positive("factor"));
    for (float& frequency : frequencies) frequency /= factor;
  } else if (type != "default") {
    rope.refuse(rope.has("rope_type") ? "rope_type" : "type");
  }
  return frequencies;
}

// A missing sliding_window is 4096, and a null one is none.
size_t read_window(ConfigKeys& keys) {
  if (!keys.has("sliding_window")) return 4096;
  return keys.find("sliding_window") == nullptr ? 0 : keys.size("sliding_window");
}

std::vector<size_t> read_windows(ConfigKeys& keys, const ModelConfig& config) {
  const bool qwen = config.architecture == Architecture::qwen2 || config.architecture == Architecture::qwen3;
  size_t window = config.architecture == Architecture::llama ? 0 : read_window(keys);
  if (qwen && !keys.get<bool>("use_sliding_window").value_or(false)) window = 0;
  const size_t full_layers = qwen ? keys.get<size_t>("max_window_layers").value_or(28) : 0;
  std::vector<size_t> windows(config.layers);
  for (size_t i = full_layers; i < windows.size(); ++i) windows[i] = window;

  const auto types = keys.get<std::vector<std::string>>("layer_types");
  if (!types) return windows;
  if (types->size() != config.layers)
    throw input_error("layer_types has {} entries for {} layers", types->size(), config.layers);
  for (size_t i = 0; i < windows.size(); ++i) {
    const bool sliding = (*types)[i] == "sliding_attention" && window > 0;
    if (!sliding && (*types)[i] != "full_attention") keys.refuse("layer_types");
    if (!qwen && sliding != (window > 0)) keys.refuse("layer_types");
    windows[i] = sliding ? window : 0;
  }
  return windows;
}

// The fallbacks are those of transformers' config classes.
void read_llama_family(ConfigKeys& keys, ModelConfig& config) {
  using enum Architecture;
  const Architecture family = config.architecture;
  config.hidden = keys.size("hidden_size");
  config.intermediate = keys.size("intermediate_size");
  config.layers = read_layer_count(keys, "num_hidden_layers");
  config.heads = keys.size("num_attention_heads");
  size_t usual_kv_heads = family == mistral ? 8 : 32;
  if (family == llama || keys.has("num_key_value_heads")) usual_kv_heads = config.heads;
  config.kv_heads = keys.size("num_key_value_heads", usual_kv_heads);
  config.head_size = keys.size("head_dim", family == qwen3 ? 128 : config.hidden / config.heads);
  if (config.heads % config.kv_heads != 0) {
    throw input_error("num_attention_heads ({}) is no multiple of num_key_value_heads ({})", config.heads,
                      config.kv_heads);
  }
  if (config.heads * config.head_size > size_t{1} << 24)
    throw input_error("num_attention_heads times head_dim is above 2^24");
  config.norm_epsilon = static_cast<float>(keys.positive("rms_norm_eps", 1e-6));
  config.activation = read_activation(keys, "hidden_act", "silu");
  config.tied_embeddings = keys.get<bool>("tie_word_embeddings").value_or(false);
  keys.require("is_causal", true);
  config.output_bias =
      (family == llama || family == qwen3) && keys.get<bool>("attention_bias").value_or(false);
  config.qkv_bias = config.output_bias || family == qwen2;
  config.mlp_bias = family == llama && keys.get<bool>("mlp_bias").value_or(false);
  config.rope_frequencies = read_rope(keys, config.head_size);
  config.windows = read_windows(keys, config);
}

void read_gpt2(ConfigKeys& keys, ModelConfig& config) {
  config.hidden = keys.size("n_embd");
  config.intermediate = keys.size("n_inner", 4 * config.hidden);
  config.layers = read_layer_count(keys, "n_layer");
  config.heads = config.kv_heads = keys.size("n_head");
  if (config.hidden % config.heads != 0)
    throw input_error("n_embd ({}) is no multiple of n_head ({})", config.hidden, config.heads);
  config.head_size = config.hidden / config.heads;
  config.learned_positions = keys.size("n_positions", 1024);
  config.norm_epsilon = static_cast<float>(keys.positive("layer_norm_epsilon", 1e-5));
  config.activation = read_activation(keys, "activation_function", "gelu_new");
  config.tied_embeddings = keys.get<bool>("tie_word_embeddings").value_or(true);
  config.qkv_bias = config.output_bias = config.mlp_bias = true;
  config.windows.assign(config.layers, 0);
  keys.require("scale_attn_weights", true);
}

std::optional<RefinementConfig> read_refinement(ConfigKeys& keys) {
  const Json* block = keys.find("refinement");
  if (block == nullptr) return std::nullopt;
  ConfigKeys own(*block, "refinement.");
  const RefinementConfig config{own.size("num_experts", 16), own.size("expert_size"), own.size("shared_size"),
                                own.size("controller_k", 2),
                                static_cast<float>(own.positive("halt_threshold", 1))};
  if (config.experts > 1024 || config.controller_k > config.experts)
    throw input_error("refinement needs controller_k <= num_experts <= 1024");
  own.refuse_the_rest();
  return config;
}

Architecture read_architecture(ConfigKeys& keys) {
  const auto type = keys.get<std::string>("model_type");
  if (!type) throw input_error("model_type is missing");
  const auto architecture = find_name<Architecture>(*type);
  if (!architecture) {
    throw unsupported_error("the native engine does not implement model_type '{}'; it has {}",
                            shorten(*type, 80), join(all_names<Architecture>(), ", "));
  }
  for (const std::string& name :
       keys.get<std::vector<std::string>>("architectures").value_or(std::vector<std::string>{})) {
    const std::string lower = lowercase(name);
    if (lower != *type + "forcausallm" && lower != *type + "lmheadmodel" && lower != *type + "model")
      keys.refuse("architectures");
  }
  return *architecture;
}

}  // namespace

ModelConfig parse_config(std::string_view text, const std::string& file) {
  const std::string clean = decode_text(text, file);
  return with_context(file, [&] {
    const Json json = parse_json(config_as_json(clean));
    ConfigKeys keys(json);
    ModelConfig config;
    config.architecture = read_architecture(keys);
    config.dtype = read_dtype(keys);
    config.vocabulary = keys.size("vocab_size");
    if (config.architecture == Architecture::gpt2) {
      read_gpt2(keys, config);
    } else {
      read_llama_family(keys, config);
    }
    config.refinement = read_refinement(keys);
    keys.refuse_features();
    return config;
  });
}

ModelConfig read_config(const Path& folder) {
  const Path file = folder / kConfigFile;
  return parse_config(read_file(file, kMaxConfigBytes), file.native());
}

}  // namespace nightbench
