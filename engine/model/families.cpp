#include "engine/model/families.h"

#include <algorithm>
#include <cmath>

#include "base/ranges.h"
#include "engine/model/rotations.h"

namespace nightbench {
namespace {

constexpr size_t kMostLayers = 1024;
constexpr size_t kMostExperts = 1024;
constexpr size_t kWidestLayer = size_t{1} << 24;

NIGHTBENCH_ENUM(LayerType, full_attention, sliding_attention, linear_attention)

class FamilyReader {
 public:
  FamilyReader(ConfigKeys& keys, ModelConfig& config)
      : keys_(keys), config_(config), blocks_(config.blocks) {}

  void read() {
    using enum Architecture;
    switch (config_.architecture) {
      case gpt2: read_gpt2(); break;
      case llama: read_llama(); break;
      case mistral:
      case mixtral: read_mistral(); break;
      case qwen2:
      case qwen3:
      case qwen3_moe: read_qwen(); break;
      case qwen3_5_text:
      case qwen3_5_moe_text: read_qwen3_5(); break;
      case gemma3_text: read_gemma3(); break;
      case gemma4_text: read_gemma4(); break;
      case gpt_oss: read_gpt_oss(); break;
    }
    for (const LayerConfig& layer : config_.layers) {
      if (layer.has_experts) ++config_.experts.value().layers;
      if (!layer.attention) ++config_.delta_net.value().layers;
      if (layer.attention && !layer.shares_cache) ++config_.attention[*layer.attention].caches;
    }
    if (config_.experts && config_.experts->layers == 0) config_.experts.reset();
    if (config_.delta_net && config_.delta_net->layers == 0) config_.delta_net.reset();
  }

 private:
  // What a config gets that leaves these keys out. 0 follows from the other sizes.
  struct Usual {
    std::optional<size_t> heads{};
    size_t kv_heads = 0;
    size_t head_size = 0;
    double epsilon = 1e-6;
    bool is_tied = false;
  };

  void read_llama() {
    read_common({});
    blocks_.qkv_bias = blocks_.output_bias = keys_.flag("attention_bias");
    blocks_.mlp_bias = keys_.flag("mlp_bias");
    add_alike_layers(0);
    add_mlps();
  }

  void read_mistral() {
    const bool is_mixture = config_.architecture == Architecture::mixtral;
    read_common({.kv_heads = 8, .epsilon = is_mixture ? 1e-5 : 1e-6});
    add_alike_layers(keys_.size_or_zero("sliding_window", is_mixture ? 0 : 4096));
    if (is_mixture) {
      add_experts(8, keys_.size("num_experts_per_tok", 2), keys_.size("intermediate_size"));
    } else {
      add_mlps();
    }
  }

  void read_qwen() {
    const bool is_qwen2 = config_.architecture == Architecture::qwen2;
    const bool is_mixture = config_.architecture == Architecture::qwen3_moe;
    read_common({.kv_heads = is_mixture ? 4U : 32U, .head_size = is_qwen2 || is_mixture ? 0U : 128U});
    blocks_.output_bias = !is_qwen2 && keys_.flag("attention_bias");
    blocks_.qkv_bias = blocks_.output_bias || is_qwen2;
    blocks_.head_norms = !is_qwen2;
    const size_t stated = keys_.size_or_zero("sliding_window", 4096);
    const size_t window = keys_.flag("use_sliding_window") ? stated : 0;
    if (!is_mixture) {
      const size_t full_layers = keys_.get<size_t>("max_window_layers").value_or(28);
      add_layers(layer_types([&](size_t i) { return window == 0 || i < full_layers; }), window);
      add_mlps();
      return;
    }
    add_alike_layers(window);
    add_experts(128, keys_.size("num_experts_per_tok", 8), keys_.size("moe_intermediate_size", 768));
    config_.experts->renormalizes = keys_.flag("norm_topk_prob");
    const size_t step = keys_.size("decoder_sparse_step", 1);
    const auto dense = keys_.get<std::set<size_t>>("mlp_only_layers").value_or(std::set<size_t>{});
    for (size_t i = 0; i < count_; ++i) {
      if (!dense.contains(i) && (i + 1) % step == 0) continue;
      config_.layers[i].has_experts = false;
      config_.layers[i].mlp_size = keys_.size("intermediate_size");
    }
  }

  void read_qwen3_5() {
    const bool is_mixture = config_.architecture == Architecture::qwen3_5_moe_text;
    read_common({.heads = 16, .kv_heads = is_mixture ? 2U : 4U, .head_size = 256});
    blocks_.qkv_bias = blocks_.output_bias = keys_.flag("attention_bias");
    blocks_.head_norms = blocks_.attention_gate = blocks_.gains_add_one = true;
    const DeltaNetConfig& net = config_.delta_net.emplace(
        DeltaNetConfig{keys_.size("linear_num_key_heads", 16), keys_.size("linear_num_value_heads", 32),
                       keys_.size("linear_key_head_dim", 128), keys_.size("linear_value_head_dim", 128),
                       keys_.size("linear_conv_kernel_dim", 4)});
    if (net.value_heads % net.key_heads != 0)
      throw input_error("linear_num_value_heads is no multiple of linear_num_key_heads");
    if (net.channels() > kWidestLayer || net.taps > kMostTaps ||
        std::max(net.key_size, net.value_size) > 1024)
      throw input_error("a delta net is limited to 2^24 channels, heads of 1024 and a kernel of 16");
    add_layers(layer_types(every(keys_.size("full_attention_interval", 4)), LayerType::linear_attention), 0);
    if (!is_mixture) return add_mlps();
    add_experts(256, keys_.size("num_experts_per_tok", 8), keys_.size("moe_intermediate_size", 512));
    config_.experts->shared_size = keys_.size("shared_expert_intermediate_size", 512);
  }

  void read_gemma() {
    read_common({.heads = 8, .kv_heads = 4, .head_size = 256, .is_tied = true}, "hidden_activation",
                "gelu_pytorch_tanh");
    blocks_.qkv_bias = blocks_.output_bias = keys_.flag("attention_bias");
    blocks_.head_norms = blocks_.output_norms = true;
    blocks_.embedding_scale = std::sqrt(static_cast<float>(config_.hidden));
    if (keys_.find("final_logit_softcapping") != nullptr)
      blocks_.logit_cap = static_cast<float>(keys_.positive("final_logit_softcapping"));
  }

  void read_gemma3() {
    read_gemma();
    keys_.require("use_bidirectional_attention", false);
    blocks_.gains_add_one = true;
    plain_.scale = static_cast<float>(1 / std::sqrt(keys_.positive("query_pre_attn_scalar", 256)));
    add_layers(layer_types(every(keys_.size("sliding_window_pattern", 6))),
               keys_.size_or_zero("sliding_window", 4096));
    add_mlps();
  }

  void read_gemma4() {
    read_gemma();
    keys_.require("use_bidirectional_attention", "vision");  // which leaves text causal
    blocks_.value_norm = blocks_.layer_gains = true;
    blocks_.layer_input_size = keys_.size_or_zero("hidden_size_per_layer_input", 256);
    if (blocks_.layer_input_size * count_ > kWidestLayer)
      throw input_error("hidden_size_per_layer_input times num_hidden_layers is above 2^24");
    if (blocks_.layer_input_size > 0 &&
        keys_.size("vocab_size_per_layer_input", 262'144) != config_.vocabulary)
      throw unsupported_error("the native engine needs vocab_size_per_layer_input to equal vocab_size");
    plain_.scale = 1;
    std::vector<LayerType> types = layer_types(every(6));
    types.back() = LayerType::full_attention;
    add_layers(types, keys_.size("sliding_window", 512), full_attention_of_gemma4(types));

    if (keys_.flag("enable_moe_block"))
      add_experts(std::nullopt, keys_.size("top_k_experts"), keys_.size("moe_intermediate_size"));
    add_mlps();
    const size_t sharing = std::min(keys_.size_or_zero("num_kv_shared_layers"), count_);
    const std::span<LayerConfig> layers = config_.layers;
    for (LayerConfig& layer : layers.last(sharing)) {
      if (std::ranges::count(layers.first(count_ - sharing), layer.attention, &LayerConfig::attention) == 0)
        throw input_error("num_kv_shared_layers leaves a kind of layer with no cache to share");
      layer.shares_cache = true;
      if (keys_.flag("use_double_wide_mlp")) layer.mlp_size *= 2;
    }
  }

  // Gemma 4's layers without a window have heads of their own size, which must be the same in all of them.
  AttentionConfig full_attention_of_gemma4(const std::vector<LayerType>& types) {
    AttentionConfig full = plain_;
    full.values_are_keys = keys_.flag("attention_k_eq_v");
    if (!keys_.has("per_layer_config")) {
      full.head_size = keys_.size("global_head_dim", 512);
      if (full.values_are_keys) full.kv_heads = keys_.size("num_global_key_value_heads", full.kv_heads);
      return full;
    }
    ConfigKeys by_layer = keys_.within("per_layer_config");
    std::vector<std::pair<size_t, size_t>> sizes;
    for (size_t i = 0; i < count_; ++i) {
      // transformers pads the numbers with zeros.
      std::string key = std::to_string(i);
      while (key.size() < 4 && !by_layer.has(key)) key.insert(0, "0");
      ConfigKeys own = by_layer.within(key);
      sizes.emplace_back(own.size("head_dim", plain_.head_size),
                         own.size("num_key_value_heads", plain_.kv_heads));
      own.refuse_the_rest();
    }
    by_layer.refuse_the_rest();
    std::tie(full.head_size, full.kv_heads) = sizes.back();
    for (size_t i = 0; i < count_; ++i) {
      const AttentionConfig& kind = types[i] == LayerType::full_attention ? full : plain_;
      if (sizes[i] != std::pair(kind.head_size, kind.kv_heads)) keys_.refuse("per_layer_config");
    }
    return full;
  }

  void read_gpt_oss() {
    read_common({.heads = 64, .kv_heads = 8, .head_size = 64, .epsilon = 1e-5});
    blocks_.qkv_bias = blocks_.output_bias = keys_.flag("attention_bias", true);
    blocks_.mlp_bias = blocks_.sinks = true;
    config_.activation = {Activation::Kind::clamped_swish,
                          static_cast<float>(keys_.positive("swiglu_limit", 7)),
                          static_cast<float>(keys_.positive("swiglu_alpha", 1.702))};
    add_layers(layer_types(every(2)), keys_.size_or_zero("sliding_window", 128));
    add_experts(128, keys_.size("num_experts_per_tok", 4), keys_.size("intermediate_size"));
    if (keys_.find("quantization_config") == nullptr) return;
    if (keys_.within("quantization_config").get<std::string>("quant_method") != "mxfp4")
      keys_.refuse("quantization_config");
    if (config_.hidden % 32 != 0 || config_.experts->size % 32 != 0)
      throw input_error("MXFP4 needs hidden_size and intermediate_size to be multiples of 32");
    config_.has_mxfp4_experts = true;
  }

  void read_gpt2() {
    config_.hidden = keys_.size("n_embd");
    read_layer_count("n_layer");
    const size_t heads = keys_.size("n_head");
    if (config_.hidden % heads != 0)
      throw input_error("n_embd ({}) is no multiple of n_head ({})", config_.hidden, heads);
    set_heads(heads, heads, config_.hidden / heads);
    config_.learned_positions = keys_.size("n_positions", 1024);
    config_.norm_epsilon = static_cast<float>(keys_.positive("layer_norm_epsilon", 1e-5));
    read_activation("activation_function", "gelu_new");
    config_.tied_embeddings = keys_.flag("tie_word_embeddings", true);
    blocks_.qkv_bias = blocks_.output_bias = blocks_.mlp_bias = true;
    keys_.require("scale_attn_weights", true);
    config_.attention = {plain_};
    config_.layers.assign(count_, {.attention = 0, .mlp_size = keys_.size("n_inner", 4 * config_.hidden)});
  }

  void read_common(const Usual& usual, const char* activation_key = "hidden_act",
                   const char* activation = "silu") {
    config_.hidden = keys_.size("hidden_size");
    read_layer_count("num_hidden_layers");
    const size_t heads = keys_.size("num_attention_heads", usual.heads);
    const bool has_usual_kv_heads = usual.kv_heads > 0 && !keys_.has("num_key_value_heads");
    set_heads(heads, keys_.size("num_key_value_heads", has_usual_kv_heads ? usual.kv_heads : heads),
              keys_.size("head_dim", usual.head_size > 0 ? usual.head_size : config_.hidden / heads));
    config_.norm_epsilon = static_cast<float>(keys_.positive("rms_norm_eps", usual.epsilon));
    read_activation(activation_key, activation);
    config_.tied_embeddings = keys_.flag("tie_word_embeddings", usual.is_tied);
    keys_.require("is_causal", true);
  }

  void read_layer_count(const std::string& key) {
    count_ = keys_.size(key);
    if (count_ > kMostLayers) throw input_error("{} is above the limit of {}", key, kMostLayers);
  }

  void read_activation(const std::string& key, const char* fallback) {
    const std::string name = keys_.get<std::string>(key).value_or(fallback);
    const bool is_silu = is_any_of(name, "silu", "swish");
    if (!is_silu && !is_any_of(name, "gelu_new", "gelu_pytorch_tanh")) keys_.refuse(key);
    config_.activation = {is_silu ? Activation::Kind::silu : Activation::Kind::gelu_tanh};
  }

  void set_heads(size_t heads, size_t kv_heads, size_t size) {
    plain_ = {heads, kv_heads, size, 0, 1 / std::sqrt(static_cast<float>(size))};
  }

  static std::function<bool(size_t)> every(size_t period) {
    return [period](size_t layer) { return (layer + 1) % period == 0; };
  }

  // From the key layer_types. Without it, `is_full` tells the layers with full attention from the others.
  std::vector<LayerType> layer_types(const std::function<bool(size_t)>& is_full,
                                     LayerType other = LayerType::sliding_attention) {
    const auto names = keys_.get<std::vector<std::string>>("layer_types");
    if (names && names->size() != count_)
      throw input_error("layer_types has {} entries for {} layers", names->size(), count_);
    std::vector<LayerType> types;
    for (size_t i = 0; i < count_; ++i) {
      const auto type = names        ? find_name<LayerType>((*names)[i])
                        : is_full(i) ? LayerType::full_attention
                                     : other;
      if (type != LayerType::full_attention && type != other) keys_.refuse("layer_types");
      types.push_back(*type);
    }
    return types;
  }

  // For an architecture whose layers all have the window, or none has.
  void add_alike_layers(size_t window) {
    const auto types = layer_types([&](size_t) { return window == 0; });
    if (std::ranges::count(types, window == 0 ? LayerType::sliding_attention : LayerType::full_attention) > 0)
      keys_.refuse("layer_types");
    add_layers(types, window);
  }

  void add_layers(const std::vector<LayerType>& types, size_t window,
                  const std::optional<AttentionConfig>& full = std::nullopt) {
    std::map<LayerType, size_t> kinds;
    for (const LayerType type : types) {
      if (type != LayerType::linear_attention && kinds.emplace(type, config_.attention.size()).second) {
        const bool slides = type == LayerType::sliding_attention;
        if (slides && window == 0) throw input_error("a layer has sliding_attention, but there is no window");
        add_attention(slides ? plain_ : full.value_or(plain_), slides ? window : 0);
      }
      config_.layers.push_back({.attention = lookup(kinds, type)});
    }
  }

  void add_attention(AttentionConfig kind, size_t window) {
    if (kind.heads % kind.kv_heads != 0) {
      throw input_error("num_attention_heads ({}) is no multiple of num_key_value_heads ({})", kind.heads,
                        kind.kv_heads);
    }
    if (kind.heads * kind.head_size > kWidestLayer)
      throw input_error("num_attention_heads times head_dim is above 2^24");
    kind.window = window;
    kind.rotation = read_rotation(keys_, config_.architecture, kind.head_size, window > 0);
    config_.attention.push_back(kind);
  }

  void add_mlps() {
    for (LayerConfig& layer : config_.layers) layer.mlp_size = keys_.size("intermediate_size");
  }

  void add_experts(std::optional<size_t> usual_count, size_t kept, size_t size) {
    const size_t count =
        keys_.size(keys_.has("num_local_experts") ? "num_local_experts" : "num_experts", usual_count);
    if (kept > count || count > kMostExperts)
      throw input_error("a token visits {} of {} experts, and the limit is {}", kept, count, kMostExperts);
    config_.experts = {count, kept, size};
    for (LayerConfig& layer : config_.layers) layer.has_experts = true;
  }

  ConfigKeys& keys_;
  ModelConfig& config_;
  Blocks& blocks_;
  size_t count_ = 0;       // of layers
  AttentionConfig plain_;  // with no window or rotation yet
};

}  // namespace

void read_family(ConfigKeys& keys, ModelConfig& config) { FamilyReader(keys, config).read(); }

}  // namespace nightbench
