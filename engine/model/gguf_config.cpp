#include "engine/model/gguf_config.h"

#include <algorithm>
#include <cmath>

#include "base/ranges.h"
#include "engine/model/families.h"

namespace nightbench {
namespace {

Architecture architecture_of(const GgufFile& gguf) {
  using enum Architecture;
  static const std::map<std::string, Architecture> known = {
      {"llama", llama},        {"qwen2", qwen2},         {"qwen3", qwen3},
      {"qwen3moe", qwen3_moe}, {"qwen35", qwen3_5_text}, {"qwen35moe", qwen3_5_moe_text},
      {"gemma3", gemma3_text}, {"gemma4", gemma4_text},  {"gpt-oss", gpt_oss},
      {"gpt2", gpt2}};
  if (!gguf.architecture) throw input_error("general.architecture is missing");
  const auto architecture = lookup(known, *gguf.architecture);
  if (!architecture) {
    throw unsupported_error("the native engine does not implement the GGUF architecture '{}'; it has {}",
                            *gguf.architecture, join(keys_of(known), ", "));
  }
  return architecture == llama && gguf.tensors.contains("blk.0.ffn_gate_inp.weight") ? mixtral
                                                                                     : *architecture;
}

// Spells the header as a config.json, so that one reader checks both.
class GgufTranslator {
 public:
  explicit GgufTranslator(const GgufFile& gguf)
      : gguf_(gguf),
        architecture_(architecture_of(gguf)),
        own_(own_keys()),
        keys_(own_, *gguf.architecture + ".") {}

  ModelConfig config() {
    using enum Architecture;
    refuse_features();
    layers_ = keys_.size("block_count");
    layers_ -= std::min(layers_ - 1, keys_.size_or_zero("nextn_predict_layers"));
    if (layers_ > 1024) throw input_error("block_count is above the limit of 1024");
    ModelConfig config;
    config.architecture = architecture_;
    json_["vocab_size"] = json_["vocab_size_per_layer_input"] = shape_of("token_embd.weight").front();
    json_["tie_word_embeddings"] = !gguf_.tensors.contains("output.weight");
    if (architecture_ == gpt2) {
      translate_gpt2();
    } else {
      translate_common();
    }
    if (architecture_ == qwen3_5_text || architecture_ == qwen3_5_moe_text) translate_qwen3_5();
    if (architecture_ == gemma3_text) translate_gemma3();
    if (architecture_ == gemma4_text) translate_gemma4();
    if (architecture_ == gpt_oss) translate_windows(2);

    ConfigKeys translated(json_);
    config.vocabulary = translated.size("vocab_size");
    read_family(translated, config);
    config.blocks.gains_add_one = false;
    config.blocks.layer_gains = config.blocks.layer_gains && has_in_a_layer("layer_output_scale.weight");
    if (config.delta_net) config.delta_net->tiles_heads = true;
    for (AttentionConfig& kind : config.attention) {
      if (kind.window == 0) slow_rotation(kind.rotation);
    }
    config.gguf = {file_type(), {}};
    for (const auto& [name, tensor] : gguf_.tensors) config.gguf->tensors[name] = tensor.dtype;
    return config;
  }

 private:
  Json own_keys() const {
    const std::string prefix = *gguf_.architecture + ".";
    Json own = Json::object();
    for (const auto& [key, value] : gguf_.metadata.items()) {
      if (key.starts_with(prefix)) own[key.substr(prefix.size())] = value;
    }
    return own;
  }

  // llama.cpp acts on these, and no file of a known architecture needs them.
  void refuse_features() {
    keys_.require("attention.causal", true);
    keys_.require("expert_gating_func", 1);
    keys_.require("rope.scaling.attn_factor", 1);
    keys_.require("rope.scaling.yarn_ext_factor", 1);
    for (const char* key : {"attention.scale", "attn_logit_softcapping", "rope.scaling.yarn_log_multiplier",
                            "rope.scaling.alpha", "expert_weights_scale"})
      keys_.require(key, 0);
    for (const char* key : {"attention.rope_pattern", "pooling_type"}) {
      if (keys_.has(key)) keys_.refuse(key);
    }
    if (gguf_.metadata.contains("prism.hadamard.version"))
      throw unsupported_error("the native engine does not implement weights under a Hadamard transform");
  }

  const std::vector<size_t>& shape_of(const std::string& tensor) const {
    if (!gguf_.tensors.contains(tensor)) throw input_error("tensor {} is missing", tensor);
    return gguf_.tensors.at(tensor).shape;
  }

  bool has_in_a_layer(const std::string& tensor) const {
    return std::ranges::any_of(gguf_.tensors,
                               [&](const auto& entry) { return entry.first.ends_with("." + tensor); });
  }

  // A size that may be given for each layer.
  size_t size_in(size_t layer, const std::string& key, std::optional<size_t> fallback = std::nullopt) {
    const Json* value = keys_.find(key);
    if (value == nullptr || !value->is_array()) return keys_.size(key, fallback);
    if (layer >= value->size()) throw input_error("{} has too few entries", key);
    return with_context(key, [&] { return decoded<size_t>(value->at(layer)); });
  }

  void translate_gpt2() {
    json_.update({{"n_embd", keys_.size("embedding_length")},
                  {"n_layer", layers_},
                  {"n_head", keys_.size("attention.head_count")},
                  {"n_inner", keys_.size("feed_forward_length")},
                  {"n_positions", shape_of("position_embd.weight").front()},
                  {"layer_norm_epsilon", keys_.positive("attention.layer_norm_epsilon")}});
  }

  // A size that differs between layers in any other way shows in the shapes of their tensors.
  void translate_common() {
    const size_t hidden = keys_.size("embedding_length");
    const size_t heads = keys_.size("attention.head_count");
    head_size_ = keys_.size("attention.key_length", hidden / heads);
    json_.update(
        {{"hidden_size", hidden},
         {"num_hidden_layers", layers_},
         {"num_attention_heads", heads},
         {"num_key_value_heads", size_in(0, "attention.head_count_kv", heads)},
         {"head_dim", head_size_},
         {"rms_norm_eps", keys_.positive("attention.layer_norm_rms_epsilon")},
         {"attention_bias", has_in_a_layer("attn_output.bias")},
         {"mlp_bias", has_in_a_layer("ffn_down.bias")},
         {"partial_rotary_factor", static_cast<double>(keys_.size("rope.dimension_count", head_size_)) /
                                       static_cast<double>(head_size_)},
         {"rope_parameters", rope()},
         {"norm_topk_prob", true}});
    if (keys_.has("feed_forward_length")) json_["intermediate_size"] = size_in(0, "feed_forward_length");
    if (keys_.get<double>("final_logit_softcapping").value_or(0) != 0)
      json_["final_logit_softcapping"] = keys_.positive("final_logit_softcapping");
    if (!has_in_a_layer("ffn_gate_inp.weight")) return;
    json_["enable_moe_block"] = true;
    json_["num_experts"] = keys_.size("expert_count");
    json_["num_experts_per_tok"] = json_["top_k_experts"] = keys_.size("expert_used_count");
    if (keys_.has("expert_feed_forward_length"))
      json_["moe_intermediate_size"] = size_in(0, "expert_feed_forward_length");
    if (keys_.has("expert_shared_feed_forward_length"))
      json_["shared_expert_intermediate_size"] = keys_.size("expert_shared_feed_forward_length");
  }

  Json rope() {
    Json rope = {{"rope_theta", keys_.positive("rope.freq_base", 1e4)}};
    const std::string type = keys_.get<std::string>("rope.scaling.type").value_or("linear");
    const double factor =
        keys_.get<double>("rope.scaling.factor").value_or(keys_.get<double>("rope.scale_linear").value_or(0));
    if (type == "none" || (type == "linear" && factor == 0)) return rope;
    if (type != "linear" && type != "yarn") keys_.refuse("rope.scaling.type");
    rope.update({{"rope_type", type}, {"factor", factor}});
    if (type == "linear") return rope;
    rope["original_max_position_embeddings"] =
        keys_.positive("rope.scaling.original_context_length", keys_.get<double>("context_length"));
    rope["truncate"] = keys_.flag("rope.scaling.yarn_truncate", architecture_ != Architecture::gpt_oss);
    for (const auto& [ours, theirs] : {std::pair("beta_fast", "rope.scaling.yarn_beta_fast"),
                                       {"beta_slow", "rope.scaling.yarn_beta_slow"},
                                       {"attention_factor", "rope.scaling.yarn_attn_factor"}}) {
      if (keys_.has(theirs)) rope[ours] = keys_.positive(theirs);
    }
    return rope;
  }

  // `key` says of each layer whether it has the type `other`. Else every `period`th has full attention.
  void translate_layer_types(const std::string& key, size_t period, const char* other) {
    const Json* flags = keys_.find(key);
    const bool is_list = flags != nullptr && flags->is_array();
    if (is_list && flags->size() < layers_) throw input_error("{} has too few entries", key);
    if (!is_list) period = keys_.size(key, period);
    for (size_t i = 0; i < layers_; ++i) {
      const bool is_other = is_list ? flags->at(i) == true || flags->at(i) == 1 : (i + 1) % period != 0;
      json_["layer_types"].push_back(is_other ? other : "full_attention");
    }
  }

  void translate_windows(size_t period) {
    const size_t window = keys_.size_or_zero("attention.sliding_window");
    json_["sliding_window"] = window;
    translate_layer_types("attention.sliding_window_pattern", window > 0 ? period : 1, "sliding_attention");
  }

  void translate_qwen3_5() {
    const size_t value_heads = keys_.size("ssm.time_step_rank");
    json_.update({{"linear_num_key_heads", keys_.size("ssm.group_count")},
                  {"linear_num_value_heads", value_heads},
                  {"linear_key_head_dim", keys_.size("ssm.state_size")},
                  {"linear_value_head_dim", keys_.size("ssm.inner_size") / value_heads},
                  {"linear_conv_kernel_dim", keys_.size("ssm.conv_kernel")}});
    translate_layer_types("attention.recurrent_layers", keys_.size("full_attention_interval", 4),
                          "linear_attention");
  }

  void translate_gemma() {
    translate_windows(6);
    json_["rope_parameters"] = {
        {"full_attention", rope()},
        {"sliding_attention", {{"rope_theta", keys_.positive("rope.freq_base_swa", 1e4)}}}};
  }

  void translate_gemma3() {
    translate_gemma();
    // No key holds this. It is the head's size in all but the 27B model, which has 62 layers.
    json_["query_pre_attn_scalar"] =
        layers_ == 62 ? keys_.size("embedding_length") / keys_.size("attention.head_count") : head_size_;
  }

  void translate_gemma4() {
    translate_gemma();
    const size_t window_head = keys_.size("attention.key_length_swa", head_size_);
    keys_.require("rope.dimension_count_swa", window_head);
    const Json& types = json_.at("layer_types");
    if (types.back() != "full_attention") keys_.refuse("attention.sliding_window_pattern");
    const auto first = [&](const char* type) {
      return static_cast<size_t>(std::find(types.begin(), types.end(), type) - types.begin()) % layers_;
    };
    const auto kv_heads = [&](size_t layer) { return size_in(layer, "attention.head_count_kv"); };
    const std::string full = fmt::format("blk.{}.", first("full_attention"));
    for (size_t i = 0; i < layers_; ++i) {
      json_["per_layer_config"][std::to_string(i)] = {
          {"head_dim", types[i] == "full_attention" ? head_size_ : window_head},
          {"num_key_value_heads", kv_heads(i)}};
    }
    json_.update({{"head_dim", window_head},
                  {"num_key_value_heads", kv_heads(first("sliding_attention"))},
                  {"attention_k_eq_v", gguf_.tensors.contains(full + "attn_k.weight") &&
                                           !gguf_.tensors.contains(full + "attn_v.weight")},
                  {"num_kv_shared_layers", keys_.size_or_zero("attention.shared_kv_layers")},
                  {"hidden_size_per_layer_input", keys_.size_or_zero("embedding_length_per_layer_input")},
                  {"use_double_wide_mlp",
                   size_in(layers_ - 1, "feed_forward_length") != size_in(0, "feed_forward_length")}});
  }

  // Llama 3's scaling, and Gemma 4's pairs that do not turn, come as a divisor for each frequency.
  void slow_rotation(Rotation& rotation) const {
    const auto tensor = lookup(gguf_.tensors, "rope_freqs.weight");
    if (!tensor) return;
    std::vector<float> divisors(rotation.frequencies.size());
    if (tensor->dtype != "F32" || tensor->shape != std::vector{divisors.size()})
      throw input_error("tensor rope_freqs.weight must be {} numbers of type F32", divisors.size());
    dequantize(WeightType::f32, tensor->bytes.data(), divisors);
    for (size_t i = 0; i < divisors.size(); ++i) {
      if (std::isnan(divisors[i]) || divisors[i] <= 0)
        throw input_error("tensor rope_freqs.weight has a number that is not positive");
      rotation.frequencies[i] = divisors[i] > 1e29F ? 0 : rotation.frequencies[i] / divisors[i];
    }
  }

  // As the file names it, or else the type that takes the most bytes.
  std::string file_type() const {
    std::map<std::string, size_t> bytes;
    for (const auto& entry : gguf_.tensors) bytes[entry.second.dtype] += entry.second.bytes.size();
    return gguf_.type.value_or(
        std::ranges::max_element(bytes, {}, [](const auto& entry) { return entry.second; })->first);
  }

  const GgufFile& gguf_;
  Architecture architecture_;
  Json own_;  // the keys under the architecture's name, without it
  ConfigKeys keys_;
  Json json_ = Json::object();
  size_t layers_ = 0;
  size_t head_size_ = 0;
};

}  // namespace

ModelConfig gguf_config(const GgufFile& gguf) { return GgufTranslator(gguf).config(); }

ModelConfig read_gguf_config(const Path& file) {
  const MappedGguf gguf(file);
  return with_context(file.native(), [&] { return gguf_config(gguf); });
}

}  // namespace nightbench
