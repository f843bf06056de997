// Each architecture's layers as operations, put together from the blocks that its config asks for.

#include <cmath>

#include "engine/model/model_builder.h"

namespace nightbench {
namespace {

using Extent = Buffer::Extent;

class Describer : ModelBuilder {
 public:
  explicit Describer(const ModelConfig& config)
      : ModelBuilder(config), config_(config), blocks_(config.blocks), caches_(config.attention.size()) {
    if (config.is_multimodal) root_.transformers = "model.language_model.";
  }

  Model describe() && {
    residual_ = buffer("residual", config_.hidden);
    normed_ = buffer("normed", config_.hidden);
    if (config_.architecture == Architecture::gpt2) {
      describe_gpt2();
    } else {
      describe_decoder();
    }
    if (config_.refinement) describe_refinement(*config_.refinement);
    if (config_.gguf) {
      model.unused_tensors.insert(model.unused_tensors.end(), {"rope_freqs.", "v.", "a.", "mm."});
      // The layers that predict further tokens come last.
      for (size_t i = 0; config_.delta_net && i < 4; ++i)
        model.unused_tensors.push_back(fmt::format("blk.{}.", config_.layers.size() + i));
    } else if (config_.delta_net) {
      model.unused_tensors.emplace_back("mtp.");
    }
    return std::move(model);
  }

 private:
  void describe_decoder() {
    // In a seeded mixture a token's own embedding must outweigh what it shares with its neighbours, or they
    // would all visit the same experts.
    const float seed_gain =
        config_.experts ? std::sqrt(static_cast<float>(config_.hidden)) / blocks_.embedding_scale : 1;
    const WeightId table = matrix(plain(root_ + ModuleName{"embed_tokens", "token_embd"}, config_.vocabulary),
                                  config_.hidden, {.seed_gain = seed_gain});
    add(Embed{residual_, table, std::nullopt, blocks_.embedding_scale});
    if (blocks_.layer_input_size > 0) embed_layer_inputs();
    for (size_t index = 0; index < config_.layers.size(); ++index) {
      const LayerConfig& layer = config_.layers[index];
      layer_ = root_ + ModuleName{fmt::format("layers.{}.", index), fmt::format("blk.{}.", index)};
      normalize(residual_, normed_, named("input_layernorm", "attn_norm"));
      if (layer.attention) {
        attention(layer);
      } else {
        delta_net();
      }
      if (blocks_.output_norms) add_normalized(named("post_attention_layernorm", "post_attention_norm"));
      feed_forward(layer);
      if (blocks_.layer_input_size > 0) add_layer_input(index);
      if (blocks_.layer_gains) {
        std::get<Normalize>(model.step.back()).gain =
            vector(named("layer_scalar", "layer_output_scale.weight"), 1, {.centre = 1, .spread = 0.03F});
      }
    }
    head(root_ + ModuleName{"norm", "output_norm"}, table);
  }

  void attention(const LayerConfig& layer) {
    const AttentionConfig& kind = config_.attention[*layer.attention];
    const size_t size = kind.head_size;
    const size_t queries = kind.heads * size;
    const size_t keys = kind.kv_heads * size;
    const BufferId qkv = buffer("qkv", queries + 2 * keys);
    const BufferId attended = buffer("attended", queries);

    // With a gate, each head of q_proj is its queries and then their gates.
    const size_t query_rows = blocks_.attention_gate ? 2 * queries : queries;
    const bool interleaves = config_.gguf && (config_.architecture == Architecture::llama ||
                                              config_.architecture == Architecture::mixtral);
    const auto projection = [&](const char* letter, size_t rows, size_t all_rows, RowChoice own,
                                size_t place) {
      RowChoice fused = own;
      fused.first += place;
      return Projection{
          rows,
          {{named(fmt::format("self_attn.{}_proj", letter), fmt::format("attn_{}", letter)), all_rows, own},
           {in_gguf("attn_qkv"), query_rows + 2 * keys, fused}}};
    };
    const size_t turned = interleaves ? size : 0;
    std::vector<Projection> parts = {
        projection("q", queries, query_rows, {0, size, query_rows / kind.heads, turned}, 0)};
    if (!layer.shares_cache) parts.push_back(projection("k", keys, keys, {0, 1, 1, turned}, query_rows));
    if (!layer.shares_cache && !kind.values_are_keys)
      parts.push_back(projection("v", keys, keys, {}, query_rows + keys));
    linear(normed_, qkv, parts, {.bias = blocks_.qkv_bias});

    size_t& caches = caches_[*layer.attention];
    if (!layer.shares_cache) ++caches;
    CacheWrite write{
        .qkv = qkv, .cache = {*layer.attention, caches - 1}, .has_only_queries = layer.shares_cache};
    if (blocks_.head_norms) write.query_scale = gains(named("self_attn.q_norm", "attn_q_norm"), size);
    if (layer.shares_cache) {
      for (const ModuleName& name : {named("self_attn.k_", "attn_k"), named("self_attn.v_", "attn_v")})
        model.unused_tensors.push_back(spelled(name));
    } else {
      // Seeded scores stay near 1, even where the model does not scale them.
      const float seeded = kind.scale == 1 ? 1 / std::sqrt(static_cast<float>(size)) : 1;
      if (blocks_.head_norms) write.key_scale = gains(named("self_attn.k_norm", "attn_k_norm"), size, seeded);
      if (blocks_.value_norm) write.value_scale = ones(size);
    }
    add(write);
    Attend attend{qkv, attended, write.cache};
    if (blocks_.sinks)
      attend.sinks = vector(named("self_attn.sinks", "attn_sinks.weight"), kind.heads, {.spread = 2});
    add(attend);

    if (blocks_.attention_gate) {
      const BufferId gate = buffer("gate", queries);
      linear(normed_, gate, {projection("q", queries, query_rows, {size, size, 2 * size}, 0)},
             {.bias = blocks_.qkv_bias});
      add(Activate{gate, attended, {Activation::Kind::sigmoid}, attended});
    }
    project_out(attended, named("self_attn.o_proj", "attn_output"), blocks_.output_bias, mixing_gain());
  }

  void delta_net() {
    const DeltaNetConfig& net = *config_.delta_net;
    const size_t heads = net.value_heads;
    const size_t channels = net.channels();
    const size_t values = heads * net.value_size;
    const BufferId projected = buffer("projected", channels);
    const BufferId convolved = buffer("convolved", channels);
    const BufferId gates = buffer("gates", 2 * heads);
    const BufferId gate = buffer("gate", values);
    const BufferId mixed = buffer("attended", values);
    const auto projection = [&](const std::string& name, const char* gguf, size_t rows, const Module& fused) {
      return Projection{rows, {{named("linear_attn.in_proj_" + name, gguf)}, fused}};
    };
    linear(normed_, projected,
           {projection("qkv", "attn_qkv", channels, {in_gguf("attn_qkv_gate"), channels + values})});
    linear(normed_, gate,
           {projection("z", "attn_gate", values, {in_gguf("attn_qkv_gate"), channels + values, {channels}})});
    linear(normed_, gates,
           {projection("b", "ssm_beta", heads, {in_gguf("ssm_beta_alpha"), 2 * heads}),
            projection("a", "ssm_alpha", heads, {in_gguf("ssm_beta_alpha"), 2 * heads, {heads}})});

    const TensorPlace taps{spelled(named("linear_attn.conv1d.weight", "ssm_conv1d.weight")),
                           {channels, 1, net.taps},
                           net.taps,
                           {},
                           true};
    add(Convolve{
        projected, convolved,
        add(Weight{.parts = {{net.taps, {taps}}}, .rows = net.taps, .columns = channels, .spread = 1}),
        delta_nets_});
    // transformers stores the logarithm of minus the rate.
    const Weight rate{
        .factor = config_.gguf ? 1.0F : -1.0F, .is_logarithm = !config_.gguf, .centre = -2, .spread = 2};
    add(DeltaRule{convolved, gates, mixed, vector(named("linear_attn.A_log", "ssm_a"), heads, rate),
                  vector(named("linear_attn.dt_bias", "ssm_dt.bias"), heads, {.spread = 1}), delta_nets_++});
    const WeightId scale = vector(named("linear_attn.norm.weight", "ssm_norm.weight"), net.value_size,
                                  {.centre = 1, .spread = 0.125F});
    add(Normalize{mixed, mixed, scale, std::nullopt, config_.norm_epsilon});
    add(Activate{gate, mixed, {Activation::Kind::silu}, mixed});
    project_out(mixed, named("linear_attn.out_proj", "ssm_out"), false, mixing_gain());
  }

  void feed_forward(const LayerConfig& layer) {
    const bool is_post_attention = blocks_.attention_gate || blocks_.sinks;  // in llama.cpp's names
    normalize(residual_, normed_,
              named(blocks_.output_norms ? "pre_feedforward_layernorm" : "post_attention_layernorm",
                    is_post_attention ? "post_attention_norm" : "ffn_norm"));
    if (layer.mlp_size > 0) {
      const BufferId inner = expand(normed_, layer.mlp_size, named("mlp.", "ffn_"), "", blocks_.mlp_bias);
      project_out(inner, named("mlp.down_proj", "ffn_down"), blocks_.mlp_bias);
    }
    if (layer.has_experts && layer.mlp_size > 0) {
      experts_beside_mlp();
    } else if (layer.has_experts) {
      experts_in_place_of_mlp();
    }
    if (blocks_.output_norms) add_normalized(named("post_feedforward_layernorm", "post_ffw_norm"));
  }

  void experts_in_place_of_mlp() {
    const std::string block = config_.architecture == Architecture::mixtral ? "block_sparse_moe." : "mlp.";
    const BufferId scores = score_experts(block + (blocks_.sinks ? "router" : "gate"));
    add(Combine{run_experts(scores, block + "experts.", std::nullopt), residual_});
    const size_t shared_size = config_.experts->shared_size;
    if (shared_size == 0) return;
    const BufferId inner = expand(normed_, shared_size, named("mlp.shared_expert.", "ffn_"), "_shexp", false);
    const BufferId gate = buffer("shared gate", 1);
    linear(normed_, gate, {plain(named("mlp.shared_expert_gate", "ffn_gate_inp_shexp"), 1)},
           {.stays_fp32 = true});
    add(Activate{gate, inner, {Activation::Kind::sigmoid}, inner});
    project_out(inner, named("mlp.shared_expert.down_proj", "ffn_down_shexp"), false);
  }

  // Gemma 4 normalizes the MLP's output and the experts' each by itself, and then their sum.
  void experts_beside_mlp() {
    const BufferId branch = buffer("branch", config_.hidden);
    normalize(branch, branch, named("post_feedforward_layernorm_1", "post_ffw_norm_1"));
    const Weight like{.factor = 1 / std::sqrt(static_cast<float>(config_.hidden)),
                      .centre = std::sqrt(static_cast<float>(config_.hidden)),
                      .spread = 1};
    add(Normalize{residual_, normed_,
                  vector(named("router.scale", "ffn_gate_inp.scale"), config_.hidden, like), std::nullopt,
                  config_.norm_epsilon});
    const BufferId scores = score_experts("router.proj");
    normalize(residual_, normed_, named("pre_feedforward_layernorm_2", "pre_ffw_norm_2"));
    const WeightId expert_gains = vector(named("router.per_expert_scale", "ffn_down_exps.scale"),
                                         config_.experts->count, {.centre = 1, .spread = 0.5F});
    const BufferId combined = buffer("combined", config_.hidden);
    add(Combine{run_experts(scores, "experts.", expert_gains), combined, false});
    add(Normalize{combined, branch,
                  gains(named("post_feedforward_layernorm_2", "post_ffw_norm_2"), config_.hidden),
                  std::nullopt, config_.norm_epsilon, true});
  }

  BufferId score_experts(const std::string& router) {
    const BufferId scores = buffer("scores", config_.experts->count);
    // transformers can save Mixtral under its own names too.
    linear(normed_, scores,
           {{width(scores), {{named(router, "ffn_gate_inp")}, {named("mlp.gate", "ffn_gate_inp")}}}},
           {.bias = blocks_.mlp_bias, .stays_fp32 = true});
    return scores;
  }

  // Returns the buffer of the routes' outputs.
  BufferId run_experts(BufferId scores, const std::string& prefix, std::optional<WeightId> expert_gains) {
    const ExpertsConfig& experts = *config_.experts;
    const size_t size = experts.size;
    const BufferId routed = buffer("routed", config_.hidden, Extent::tokens, experts.kept);
    const BufferId gate = buffer("gate", size, Extent::tokens, experts.kept);
    const BufferId up = buffer("up", size, Extent::tokens, experts.kept);
    // gpt-oss has its matrices transposed, with the rows of gate and up alternating.
    const bool alternates = blocks_.sinks;
    const auto projection = [&](const std::string& name, const char* mixtrals, size_t rows,
                                std::optional<size_t> half) {
      const bool is_mixtral = config_.architecture == Architecture::mixtral;
      const Module separate{
          named(prefix + "{}." + (is_mixtral ? mixtrals : name + "_proj"), "ffn_" + name + "_exps")};
      Module stacked{{layer_.transformers + (is_mixtral ? "mlp.experts." : prefix) +
                          (half ? "gate_up_proj" : "down_proj"),
                      half ? layer_.gguf + "ffn_gate_up_exps" : ""},
                     half ? 2 * size : rows,
                     {},
                     alternates,
                     true};
      if (half) stacked.rows = alternates && !config_.gguf ? RowChoice{*half, 1, 2} : RowChoice{*half * size};
      // Seeded weights take the first, which must be one that transformers loads.
      return alternates || blocks_.output_norms ? Projection{rows, {stacked, separate}}
                                                : Projection{rows, {separate, stacked}};
    };
    const LinearOptions options{.bias = blocks_.mlp_bias, .experts = experts.count};
    add(Route{normed_, scores, routed, expert_layers_++, expert_gains});
    linear(routed, gate, {projection("gate", "w1", size, 0)}, options);
    linear(routed, up, {projection("up", "w3", size, 1)}, options);
    add(Activate{gate, gate, config_.activation, up});
    linear(gate, routed, {projection("down", "w2", config_.hidden, std::nullopt)}, options);
    return routed;
  }

  // Each layer's input is a mix of a second embedding and a projection of the first. Scaling the projection
  // before its norm is the same as scaling the norm's epsilon.
  void embed_layer_inputs() {
    const size_t size = blocks_.layer_input_size;
    const size_t all = size * config_.layers.size();
    const float mix = std::sqrt(0.5F);
    const BufferId inputs = buffer("layer inputs", all);
    const BufferId projected = buffer("projected", all);
    const WeightId table = matrix(
        plain(root_ + ModuleName{"embed_tokens_per_layer", "per_layer_token_embd"}, config_.vocabulary), all);
    add(Embed{inputs, table, std::nullopt, std::sqrt(static_cast<float>(size)) * mix});
    linear(residual_, projected,
           {plain(root_ + ModuleName{"per_layer_model_projection", "per_layer_model_proj"}, all)});
    const WeightId scale =
        gains(root_ + ModuleName{"per_layer_projection_norm", "per_layer_proj_norm"}, size);
    model.weights[scale].factor = mix;
    add(Normalize{projected, inputs, scale, std::nullopt,
                  config_.norm_epsilon * static_cast<float>(config_.hidden), true});
  }

  void add_layer_input(size_t layer) {
    const size_t size = blocks_.layer_input_size;
    const BufferId gate = buffer("gate", size);
    linear(residual_, gate, {plain(named("per_layer_input_gate", "inp_gate"), size)});
    add(Activate{gate, gate, config_.activation, buffer("layer inputs", size * config_.layers.size()),
                 layer * size});
    project_out(gate, named("per_layer_projection", "proj"), false);
    add_normalized(named("post_per_layer_input_norm", "post_norm"));
  }

  void describe_gpt2() {
    const WeightId table =
        matrix(plain({"transformer.wte", "token_embd"}, config_.vocabulary), config_.hidden);
    add(Embed{
        residual_, table,
        matrix(plain({"transformer.wpe", "position_embd"}, config_.learned_positions), config_.hidden)});
    const BufferId qkv = buffer("qkv", 3 * config_.hidden);
    const BufferId attended = buffer("attended", config_.hidden);
    const auto product = [&](BufferId in, BufferId out, const char* name, const char* gguf) {
      linear(in, out, {{width(out), {{.name = named(name, gguf), .is_transposed = true}}}},
             {.bias = true, .accumulate = out == residual_});
    };
    for (size_t index = 0; index < config_.layers.size(); ++index) {
      layer_ = {fmt::format("transformer.h.{}.", index), fmt::format("blk.{}.", index)};
      const BufferId expanded = buffer("gate", config_.layers[index].mlp_size);
      normalize(residual_, normed_, named("ln_1", "attn_norm"));
      product(normed_, qkv, "attn.c_attn", "attn_qkv");
      add(CacheWrite{qkv, {0, index}});
      add(Attend{qkv, attended, {0, index}});
      product(attended, residual_, "attn.c_proj", "attn_output");
      normalize(residual_, normed_, named("ln_2", "ffn_norm"));
      product(normed_, expanded, "mlp.c_fc", "ffn_up");
      add(Activate{expanded, expanded, config_.activation});
      product(expanded, residual_, "mlp.c_proj", "ffn_down");
    }
    head({"transformer.ln_f", "output_norm"}, table);
  }

  // Logits are made for the last position only: the others' would never be read.
  void head(const ModuleName& norm, WeightId table) {
    const BufferId last = model.refinement.state = buffer("residual", config_.hidden, Extent::sequences);
    const BufferId normed = buffer("normed", config_.hidden, Extent::sequences);
    model.logits = buffer("logits", config_.vocabulary, Extent::sequences);
    add(KeepLast{residual_, last});
    normalize(last, normed, norm);
    if (config_.experts && config_.tied_embeddings) {
      // With gains of either sign, a seeded mixture does not answer each token with itself.
      Weight& scale = model.weights[std::get<Normalize>(model.step.back()).scale];
      scale.centre = -scale.addend;
      scale.spread =
          std::sqrt(3.0F) * blocks_.embedding_scale / std::sqrt(static_cast<float>(config_.hidden));
    }
    add(Linear{normed, model.logits,
               config_.tied_embeddings
                   ? table
                   : matrix(plain({"lm_head", "output"}, config_.vocabulary), config_.hidden)});
    if (blocks_.logit_cap > 0)
      add(Activate{model.logits, model.logits, {Activation::Kind::soft_cap, blocks_.logit_cap}});
  }

  // One pass adds a shared MLP and the routed experts to the state. The block then has a head of its own.
  void describe_refinement(const RefinementConfig& block) {
    Refinement& refinement = model.refinement;
    const BufferId state = refinement.state;
    const BufferId normed = buffer("refined", config_.hidden, Extent::sequences);
    const BufferId scores = buffer("scores", block.experts, Extent::sequences);
    refinement.halting = buffer("halting", 1, Extent::sequences);
    const BufferId routed = buffer("routed", config_.hidden, Extent::routes);
    const BufferId gate = buffer("gate", block.expert_size, Extent::routes);
    const BufferId up = buffer("up", block.expert_size, Extent::routes);
    const auto product = [&](BufferId in, BufferId out, const std::string& name,
                             const LinearOptions& options = {}) {
      linear(in, out, {plain({"refinement." + name}, width(out))}, options);
    };

    operations = &refinement.pass;
    normalize(state, normed, {"refinement.norm"});
    product(normed, scores, "router");
    product(normed, refinement.halting, "halting");
    product(expand(normed, block.shared_size, {"refinement.shared."}, "", false), state, "shared.down_proj",
            {.accumulate = true});
    add(Route{normed, scores, routed});
    product(routed, gate, "experts.{}.gate_proj", {.experts = block.experts});
    product(routed, up, "experts.{}.up_proj", {.experts = block.experts});
    add(Activate{gate, gate, config_.activation, up});
    product(gate, routed, "experts.{}.down_proj", {.experts = block.experts});
    add(Combine{routed, state});

    operations = &refinement.finish;
    normalize(state, normed, {"refinement.head_norm"});
    product(normed, model.logits, "head", {.accumulate = true});
  }

  // The first half of a gated MLP. Returns the buffer that the down projection reads.
  BufferId expand(BufferId in, size_t size, const ModuleName& prefix, const std::string& gguf_ending,
                  bool bias) {
    const BufferId gate = buffer("gate", size, model.buffers[in].extent);
    const BufferId up = buffer("up", size, model.buffers[in].extent);
    linear(in, gate, {plain(prefix + ModuleName{"gate_proj", "gate" + gguf_ending}, size)}, {.bias = bias});
    linear(in, up, {plain(prefix + ModuleName{"up_proj", "up" + gguf_ending}, size)}, {.bias = bias});
    add(Activate{gate, gate, config_.activation, up});
    return gate;
  }

  // Adds the product to the residual stream. With output norms, it is left for add_normalized().
  void project_out(BufferId in, const ModuleName& name, bool bias, float seed_gain = 1) {
    linear(in, blocks_.output_norms ? buffer("branch", config_.hidden) : residual_,
           {plain(name, config_.hidden)},
           {.bias = bias, .accumulate = !blocks_.output_norms, .seed_gain = seed_gain});
  }

  void add_normalized(const ModuleName& name) {
    add(Normalize{buffer("branch", config_.hidden), residual_,
                  gains(name, config_.hidden, mixing_gain() / (config_.experts ? 2.0F : 1.0F)), std::nullopt,
                  config_.norm_epsilon, true});
  }

  // How strongly seeded weights mix a token with its neighbours.
  float mixing_gain() const {
    return config_.experts ? 1 / std::sqrt(static_cast<float>(config_.layers.size())) : 1;
  }

  void normalize(BufferId in, BufferId out, const ModuleName& name) {
    Normalize norm{in, out, gains(name, config_.hidden), std::nullopt, config_.norm_epsilon};
    if (config_.architecture == Architecture::gpt2)
      norm.bias = vector(name + ModuleName{".bias", ".bias"}, config_.hidden, {.spread = 0.125F});
    add(norm);
  }

  // A norm's. Seeded ones lie within an eighth of `seeded`.
  WeightId gains(const ModuleName& norm, size_t size, float seeded = 1) {
    const float addend = blocks_.gains_add_one ? 1 : 0;
    return vector(norm + ModuleName{".weight", ".weight"}, size,
                  {.addend = addend, .centre = seeded - addend, .spread = seeded / 8});
  }

  static Projection plain(const ModuleName& name, size_t rows) { return {rows, {{name}}}; }
  // Within the layer that is being described.
  ModuleName named(const std::string& transformers, const std::string& gguf) const {
    return layer_ + ModuleName{transformers, gguf};
  }
  ModuleName in_gguf(const std::string& name) const { return {"", layer_.gguf + name}; }

  const ModelConfig& config_;
  const Blocks& blocks_;
  ModuleName root_{"model."};
  ModuleName layer_;
  BufferId residual_ = 0;
  BufferId normed_ = 0;
  // How many of each the layers so far have.
  std::vector<size_t> caches_;  // [kind of attention]
  size_t delta_nets_ = 0;
  size_t expert_layers_ = 0;
};

}  // namespace

Model describe_model(const ModelConfig& config) { return Describer(config).describe(); }

}  // namespace nightbench
