#include "engine/apple/mlx_graphs.h"

#include "engine/apple/mlx_attention.h"
#include "engine/apple/mlx_delta_net.h"

namespace nightbench::apple {
namespace {

// A buffer of tokens is [batch, n, width], and one of routes [routes, 1, width].
class GraphBuilder {
 public:
  GraphBuilder(const Model& model, const MlxWeights& weights, const Settings& settings,
               const StepShape& shape, const Arrays& inputs)
      : model_(model),
        config_(model.config),
        weights_(weights),
        settings_(settings),
        shape_(shape),
        inputs_(inputs),
        buffers_(model.buffers.size()) {}

  Arrays step() {
    cache_.assign(inputs_.begin() + 2, inputs_.end());
    for (const AttentionConfig& kind : config_.attention) {
      attention_.push_back({{kind, settings_, shape_, filled()}, first_delta_net_});
      first_delta_net_ += 2 * kind.caches;
    }
    build(model_.step);
    cache_.insert(cache_.begin(), {at(model_.logits), at(model_.refinement.state),
                                   layers_experts_.empty() ? filled() : mx::stack(layers_experts_)});
    return cache_;
  }

  Arrays pass() {
    const Refinement& block = model_.refinement;
    buffers_[block.state] = inputs_[0];
    build(block.pass);
    return {at(block.state), mx::astype(at(block.halting), mx::float32), routes_.value().chosen};
  }

  Arrays finish() {
    buffers_[model_.refinement.state] = inputs_[0];
    buffers_[model_.logits] = inputs_[1];
    build(model_.refinement.finish);
    return {at(model_.logits)};
  }

  void operator()(const Embed& op) {
    buffers_[op.out] = weights_.rows(op.table, inputs_[0]);
    // A residual stream that starts scaled up, as Gemma's does, grows past the range of fp16.
    if (op.scale != 1) buffers_[op.out] = mx::astype(at(op.out), mx::float32) * mx::array(op.scale);
    if (op.positions)
      buffers_[op.out] =
          at(op.out) + weights_.rows(*op.positions, filled() + mx::arange(static_cast<int>(shape_.tokens)));
  }

  void operator()(const Normalize& op) {
    const mx::array in = mx::astype(at(op.in), op.accumulate ? at(op.out).dtype() : at(op.in).dtype());
    const mx::array scale =
        in.dtype() == mx::float32 ? weights_.floats(op.scale) : *weights_.vector(op.scale);
    const mx::array pieces = scale.shape(0) < in.shape(-1) ? mx::unflatten(in, -1, {-1, scale.shape(0)}) : in;
    mx::array out =
        mx::reshape(op.bias ? mx::fast::layer_norm(pieces, scale, weights_.vector(op.bias), op.epsilon)
                            : mx::fast::rms_norm(pieces, scale, op.epsilon),
                    in.shape());
    out = op.accumulate ? at(op.out) + out : mx::astype(out, dtype_of(settings_.precision));
    buffers_[op.out] = op.gain ? out * weights_.floats(*op.gain) : out;
  }

  void operator()(const Linear& op) {
    mx::array out = op.by_expert ? weights_.multiply(at(op.in), op.matrix, routes_.value().experts,
                                                     routes_->places.has_value())
                                 : weights_.multiply(at(op.in), op.matrix);
    if (const auto bias = weights_.vector(op.bias))
      out = out + (bias->ndim() > 1 ? mx::take(*bias, routes_.value().experts, 0) : *bias);
    if (op.column > 0) out = mx::concatenate({at(op.out), out}, -1);
    buffers_[op.out] = op.accumulate ? at(op.out) + out : out;
  }

  void operator()(const Activate& op) {
    std::optional<mx::array> factor;
    if (op.factor)
      factor =
          range_of(at(*op.factor), -1, op.factor_column, op.factor_column + model_.buffers[op.out].width);
    buffers_[op.out] = activated(op.activation, at(op.in), factor);
  }

  void operator()(const CacheWrite& op) {
    const AttentionConfig& kind = config_.attention[op.cache.kind];
    OfKind& own = attention_[op.cache.kind];
    const mx::array all = mx::unflatten(at(op.qkv), 2, {-1, static_cast<int>(kind.head_size)});
    const auto heads = [&](size_t first, size_t count, std::optional<WeightId> scale, bool rotates) {
      mx::array part = range_of(all, 2, first, first + count);
      if (scale) part = mx::fast::rms_norm(part, weights_.vector(scale), config_.norm_epsilon);
      part = mx::swapaxes(part, 1, 2);
      return padded_to(rotates ? rotated(part, kind.rotation) : part, cached_head_size(kind, settings_));
    };
    queries_ = heads(0, kind.heads, op.query_scale, true);
    if (op.has_only_queries) return;
    const Arrays added = {
        heads(kind.heads, kind.kv_heads, op.key_scale, true),
        heads(kind.heads + (kind.values_are_keys ? 0 : kind.kv_heads), kind.kv_heads, op.value_scale, false)};
    const size_t slots = settings_.slots(kind);
    const bool overflows = shape_.tokens > slots;
    own.attended.clear();
    for (size_t side = 0; side < 2; ++side) {
      mx::array& cached = cache_[own.first_cache + 2 * op.cache.index + side];
      const mx::array kept = overflows
                                 ? mx::roll(range_of(added[side], 2, shape_.tokens - slots, shape_.tokens),
                                            static_cast<int>(shape_.tokens % slots), 2)
                                 : added[side];
      const mx::array slot =
          kind.window > 0 ? mx::remainder(filled(), mx::array(static_cast<int>(slots))) : filled();
      cached = mx::slice_update(cached, kept, mx::reshape(slot, {1}), {2});
      own.attended.push_back(overflows ? added[side] : cached);
    }
  }

  void operator()(const Attend& op) {
    OfKind& own = attention_[op.cache.kind];
    const mx::array heads =
        own.attention.attend({queries_.value(), own.attended[0], own.attended[1]}, weights_.vector(op.sinks));
    const size_t size = config_.attention[op.cache.kind].head_size;
    buffers_[op.out] = mx::flatten(mx::swapaxes(range_of(heads, -1, 0, size), 1, 2), 2, 3);
  }

  void operator()(const Convolve& op) {
    const mx::array sums =
        convolve(at(op.in), weights_.floats(op.taps), cache_[first_delta_net_ + 2 * op.layer + 1]);
    buffers_[op.out] = activated(config_.activation, sums, std::nullopt);
  }

  void operator()(const DeltaRule& op) {
    buffers_[op.out] =
        apply_delta_rule(*config_.delta_net, at(op.qkv), at(op.gates), weights_.floats(op.rate),
                         weights_.floats(op.rate_bias), cache_[first_delta_net_ + 2 * op.layer]);
  }

  void operator()(const KeepLast& op) {
    // A copy, since a slice would keep the whole prompt's buffer alive.
    buffers_[op.out] = shape_.tokens == 1
                           ? at(op.in)
                           : mx::take(at(op.in), mx::array({static_cast<int>(shape_.tokens) - 1}), 1);
  }

  // Several rows' routes are sorted by expert, so that each expert's matrix is read once.
  void operator()(const Route& op) {
    const RouteRule rule(op, config_, settings_);
    const mx::array scores = mx::astype(mx::flatten(at(op.scores), 0, 1), mx::float32);
    const mx::array chosen = mx::contiguous(range_of(mx::argsort(-scores, -1), 1, 0, rule.computed));
    const mx::array kept = range_of(chosen, 1, 0, rule.kept);
    mx::array shares = rule.renormalizes ? mx::softmax(mx::take_along_axis(scores, kept, 1), -1)
                                         : mx::take_along_axis(mx::softmax(scores, -1), kept, 1);
    if (op.gains) shares = shares * mx::take(weights_.floats(*op.gains), kept);
    if (op.layer) layers_experts_.push_back(chosen);

    routes_ = {chosen, mx::expand_dims(shares, 2), mx::flatten(chosen), at(op.in).shape()};
    // One row stands for all its routes until a product tells them apart.
    buffers_[op.out] = mx::reshape(at(op.in), {scores.shape(0), 1, -1});
    if (scores.shape(0) == 1) return;
    const mx::array order = mx::argsort(routes_->experts);
    routes_->experts = mx::take(routes_->experts, order);
    routes_->places = mx::argsort(order);
    buffers_[op.out] = mx::take(
        at(op.out), mx::floor_divide(order, mx::array(static_cast<int>(rule.computed), mx::uint32)), 0);
  }

  void operator()(const Combine& op) {
    const Routes& routes = routes_.value();
    const mx::array in = routes.places ? mx::take(at(op.in), *routes.places, 0) : at(op.in);
    const mx::array kept = range_of(mx::reshape(in, {routes.chosen.shape(0), routes.chosen.shape(1), -1}), 1,
                                    0, static_cast<size_t>(routes.shares.shape(1)));
    const mx::array sum = mx::astype(mx::reshape(mx::sum(kept * routes.shares, 1), routes.shape), in.dtype());
    buffers_[op.out] = op.accumulate ? at(op.out) + sum : sum;
  }

 private:
  struct OfKind {
    StepAttention attention;
    size_t first_cache;  // in cache_
    Arrays attended{};   // the keys and values of the last layer that had its own
  };

  struct Routes {
    mx::array chosen;                   // [rows, computed]
    mx::array shares;                   // [rows, kept, 1]
    mx::array experts;                  // [routes]
    mx::Shape shape;                    // of the rows
    std::optional<mx::array> places{};  // of each route among the sorted ones
  };

  static mx::array activated(const Activation& activation, mx::array x,
                             const std::optional<mx::array>& factor) {
    const auto constant = [&](float value) { return mx::array(value, x.dtype()); };
    const mx::array limit = constant(activation.limit);
    switch (activation.kind) {
      case Activation::Kind::silu: x = x * mx::sigmoid(x); break;
      case Activation::Kind::sigmoid: x = mx::sigmoid(x); break;
      case Activation::Kind::soft_cap: x = limit * mx::tanh(x / limit); break;
      case Activation::Kind::gelu_tanh:  // (1 + tanh(u)) / 2 is the sigmoid of 2u
        x = x * mx::sigmoid(x * (constant(1.5957691216057308F) + constant(0.07135481627260025F) * x * x));
        break;
      case Activation::Kind::clamped_swish:
        x = mx::minimum(x, limit);
        return x * mx::sigmoid(constant(activation.slope) * x) *
               (mx::clip(factor.value(), -limit, limit) + constant(1));
    }
    return factor ? x * *factor : x;
  }

  mx::array rotated(mx::array heads, const Rotation& rotation) const {
    const size_t pairs = rotation.frequencies.size();
    if (pairs == 0) return heads;
    std::vector<float> periods;  // MLX takes the inverse of each frequency
    for (const float frequency : rotation.frequencies)
      periods.push_back(frequency > 0 ? 1 / frequency : 1e30F);
    if (rotation.gain != 1) {
      std::vector<float> gains(static_cast<size_t>(heads.shape(-1)), 1);
      std::fill_n(gains.begin(), 2 * pairs, rotation.gain);
      heads = heads * mx::array(gains.begin(), {heads.shape(-1)}, heads.dtype());
    }
    return mx::fast::rope(heads, static_cast<int>(2 * pairs), false, std::nullopt, 1, filled(),
                          mx::array(periods.begin(), {static_cast<int>(pairs)}));
  }

  void build(const std::vector<Operation>& operations) {
    for (const Operation& operation : operations) std::visit(*this, operation);
  }
  const mx::array& at(BufferId buffer) const { return buffers_[buffer].value(); }
  const mx::array& filled() const { return inputs_[1]; }

  const Model& model_;
  const ModelConfig& config_;
  const MlxWeights& weights_;
  const Settings& settings_;
  StepShape shape_;
  const Arrays& inputs_;
  std::vector<std::optional<mx::array>> buffers_;
  Arrays cache_;
  size_t first_delta_net_ = 0;  // in cache_
  std::vector<OfKind> attention_;
  std::optional<mx::array> queries_;
  std::optional<Routes> routes_;  // of the last Route
  Arrays layers_experts_;
};

}  // namespace

Arrays empty_cache(const ModelConfig& config, const Settings& settings) {
  Arrays cache;
  const auto add = [&](mx::Dtype type, auto... extents) {
    cache.push_back(mx::zeros({static_cast<int>(settings.batch), static_cast<int>(extents)...}, type));
  };
  for (const AttentionConfig& kind : config.attention) {
    for (size_t side = 0; side < 2 * kind.caches; ++side)
      add(dtype_of(settings.precision), kind.kv_heads, settings.slots(kind),
          cached_head_size(kind, settings));
  }
  for (size_t layer = 0; config.delta_net && layer < config.delta_net->layers; ++layer) {
    const DeltaNetConfig& net = *config.delta_net;
    add(mx::float32, net.value_heads, net.key_size, net.value_size);
    add(mx::float32, net.taps - 1, net.channels());
  }
  return cache;
}

Arrays build_graph(const Model& model, const MlxWeights& weights, const Settings& settings, Part part,
                   const StepShape& shape, const Arrays& inputs) {
  GraphBuilder builder(model, weights, settings, shape, inputs);
  if (part == Part::step) return builder.step();
  return part == Part::pass ? builder.pass() : builder.finish();
}

}  // namespace nightbench::apple
