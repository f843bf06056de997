#include "engine/reference/reference.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <numeric>

#include "base/ranges.h"

namespace nightbench {
namespace {

class ReferenceStep {
 public:
  using Row = std::vector<double>;
  using Rows = std::vector<Row>;

  ReferenceStep(const Model& model, const WeightFiles& files, const Settings& settings,
                std::span<const Token> tokens, size_t first, const Imitation& imitation)
      : model_(model),
        config_(model.config),
        files_(files),
        settings_(settings),
        type_(float_type_of(settings.precision)),
        tokens_(tokens),
        first_(first),
        imitation_(imitation) {
    const size_t positions = tokens.size() - first;
    for (const Buffer& buffer : model.buffers) {
      const size_t routes = buffer.extent == Buffer::Extent::routes ? settings.kept_experts : 1;
      buffers_.emplace_back(
          buffer.extent == Buffer::Extent::tokens ? tokens.size() * buffer.routes : positions * routes,
          Row(buffer.width));
    }
    results_.resize(positions);
    halted_.resize(positions);
  }

  std::vector<ReferenceLogits> logits() {
    run(model_.step);
    if (settings_.budget > 0) refine();
    for (size_t t = 0; t < results_.size(); ++t) {
      results_[t].logits = buffers_[model_.logits][t];
      results_[t].misrouting = misrouting_;
    }
    return results_;
  }

  void operator()(const Embed& op) {
    for (size_t t = 0; t < tokens_.size(); ++t) {
      Row& out = buffers_[op.out][t] = matrix_row(op.table, static_cast<size_t>(tokens_[t]));
      for (double& value : out) value *= op.scale;
      if (op.positions) std::ranges::transform(out, matrix_row(*op.positions, t), out.begin(), std::plus{});
    }
  }

  void operator()(const Normalize& op) {
    const size_t size = model_.weights[op.scale].rows;
    const double gain = op.gain ? files_.read_vector(*op.gain).front() : 1;
    for (size_t t = 0; t < buffers_[op.in].size(); ++t) {
      Row row = buffers_[op.in][t];
      for (size_t first = 0; first < row.size(); first += size)
        normalize(std::span(row).subspan(first, size), op.scale, op.bias, op.epsilon);
      Row& out = buffers_[op.out][t];
      for (size_t j = 0; j < row.size(); ++j) out[j] = ((op.accumulate ? out[j] : 0) + row[j]) * gain;
    }
  }

  void operator()(const Linear& op) {
    const Weight& matrix = model_.weights[op.matrix];
    Rows inputs = buffers_[op.in];
    if (imitation_.integer_inputs && is_quantized(type_in_memory(matrix, settings_.precision))) {
      for (Row& row : inputs) row = as_integers({row.begin(), row.end()});
    }
    std::map<size_t, std::vector<size_t>> rows_of;  // each expert
    for (size_t t = 0; t < inputs.size(); ++t) rows_of[op.by_expert ? routes_[t].expert : 0].push_back(t);
    const std::vector<float> bias = op.bias ? files_.read_vector(*op.bias) : std::vector<float>();
    for (const auto& [expert, rows] : rows_of) {
      for (size_t j = 0; j < matrix.rows; ++j) {
        const Row weights = matrix_row(op.matrix, expert * matrix.rows + j);
        for (const size_t t : rows) {
          double& out = buffers_[op.out][t][op.column + j];
          out = (op.accumulate ? out : 0) + (op.bias ? bias[expert * matrix.rows + j] : 0) +
                dot(weights, inputs[t]);
        }
      }
      files_.release_pages();
    }
  }

  void operator()(const Activate& op) {
    for (size_t t = 0; t < buffers_[op.in].size(); ++t) {
      const Row in = buffers_[op.in][t];
      Row& out = buffers_[op.out][t];
      for (size_t j = 0; j < out.size(); ++j)
        out[j] = activated(op.activation, in[j % in.size()],
                           op.factor ? buffers_[*op.factor][t][op.factor_column + j] : 1);
    }
  }

  // Only the kept experts, under any policy.
  void operator()(const Route& op) {
    const RouteRule rule(op, config_, settings_);
    const std::vector<float> gains =
        op.gains ? files_.read_vector(*op.gains) : std::vector<float>(rule.experts, 1);
    const bool follows = op.layer && !imitation_.experts.empty();
    routes_.clear();
    for (size_t t = 0; t < buffers_[op.in].size(); ++t) {
      Row shares = buffers_[op.scores][t];
      Row left = shares;
      const double size = std::sqrt(dot(left, left) / static_cast<double>(left.size()));
      softmax(shares);
      double worst = kInfinity;
      double total = 0;
      for (size_t route = t * rule.kept; route < (t + 1) * rule.kept; ++route) {
        const auto expert = static_cast<size_t>(follows ? imitation_.experts[*op.layer].at(route)
                                                        : std::ranges::max_element(left) - left.begin());
        worst = std::min(worst, std::exchange(left.at(expert), -kInfinity));
        total += shares[expert];
        routes_.push_back({expert, shares[expert] * gains[expert]});
        buffers_[op.out][route] = buffers_[op.in][t];
      }
      for (Visit& visit : std::span(routes_).last(rule.kept)) visit.weight /= rule.renormalizes ? total : 1;
      const double lead = worst - std::ranges::max(left);
      if (!op.layer) note_margin(t, lead);
      if (lead < 0) misrouting_ = std::max(misrouting_, -lead / size);
    }
  }

  void operator()(const Combine& op) {
    Rows& outs = buffers_[op.out];
    if (!op.accumulate) outs.assign(outs.size(), Row(outs.front().size()));
    for (size_t route = 0; route < routes_.size(); ++route) {
      Row& out = outs[route / (routes_.size() / outs.size())];
      for (size_t j = 0; j < out.size(); ++j) out[j] += routes_[route].weight * buffers_[op.in][route][j];
    }
  }

  // The whole sequence is here, so a copy of the buffer serves as the cache.
  void operator()(const CacheWrite& op) {
    const AttentionConfig& kind = config_.attention[op.cache.kind];
    const size_t first_value = kind.heads + kind.kv_heads;
    for (size_t t = 0; t < tokens_.size(); ++t) {
      Row& row = buffers_[op.qkv][t];
      for (size_t h = first_value; kind.values_are_keys && h < first_value + kind.kv_heads; ++h)
        std::ranges::copy(head(row, h - kind.kv_heads, kind.head_size), head(row, h, kind.head_size).begin());
      for (size_t h = 0; h < (op.has_only_queries ? kind.heads : first_value + kind.kv_heads); ++h) {
        const std::span<double> values = head(row, h, kind.head_size);
        if (const auto scale = h < kind.heads    ? op.query_scale
                               : h < first_value ? op.key_scale
                                                 : op.value_scale)
          normalize(values, *scale, std::nullopt, config_.norm_epsilon);
        if (h < first_value) rotate(values, kind.rotation, t);
        if (h >= kind.heads)
          std::ranges::transform(values, values.begin(),
                                 [&](double v) { return round_to(type_, static_cast<float>(v)); });
      }
    }
    // No later layer reads an earlier cache of the same kind.
    if (!op.has_only_queries) caches_[op.cache.kind] = buffers_[op.qkv];
  }

  void operator()(const Attend& op) {
    const AttentionConfig& kind = config_.attention[op.cache.kind];
    const size_t size = kind.head_size;
    Rows& cache = caches_.at(op.cache.kind);
    const std::vector<float> sinks = op.sinks ? files_.read_vector(*op.sinks) : std::vector<float>();
    for (size_t t = 0; t < tokens_.size(); ++t) {
      const size_t oldest = kind.window > 0 && t >= kind.window ? t - kind.window + 1 : 0;
      for (size_t h = 0; h < kind.heads; ++h) {
        const size_t key = kind.heads + h / (kind.heads / kind.kv_heads);
        Row scores;
        for (size_t s = oldest; s <= t; ++s)
          scores.push_back(dot(head(buffers_[op.qkv][t], h, size), head(cache[s], key, size)) * kind.scale);
        if (op.sinks) scores.push_back(sinks[h]);
        softmax(scores);
        const std::span<double> out = head(buffers_[op.out][t], h, size);
        std::ranges::fill(out, 0);
        for (size_t s = oldest; s <= t; ++s) {
          const std::span<double> value = head(cache[s], key + kind.kv_heads, size);
          for (size_t d = 0; d < size; ++d) out[d] += scores[s - oldest] * value[d];
        }
      }
    }
  }

  void operator()(const Convolve& op) {
    const std::vector<float> weights = files_.read_vector(op.taps);
    const size_t taps = config_.delta_net->taps;
    for (size_t t = 0; t < tokens_.size(); ++t) {
      Row& out = buffers_[op.out][t];
      for (size_t j = 0; j < out.size(); ++j) {
        double sum = 0;
        for (size_t back = 0; back < taps && back <= t; ++back)
          sum += weights[(taps - 1 - back) * out.size() + j] * buffers_[op.in][t - back][j];
        out[j] = activated(config_.activation, sum, 1);
      }
    }
  }

  // Token by token, as the rule is defined.
  void operator()(const DeltaRule& op) {
    const DeltaNetConfig& net = *config_.delta_net;
    const std::vector<float> rates = files_.read_vector(op.rate);
    const std::vector<float> biases = files_.read_vector(op.rate_bias);
    for (size_t h = 0; h < net.value_heads; ++h) {
      Rows state(net.value_size, Row(net.key_size));  // transposed
      for (size_t t = 0; t < tokens_.size(); ++t) {
        Row& qkv = buffers_[op.qkv][t];
        const Row query = of_unit_length(head(qkv, net.key_head_of(h), net.key_size));
        const Row key = of_unit_length(head(qkv, net.key_heads + net.key_head_of(h), net.key_size));
        const Row& gates = buffers_[op.gates][t];
        const double a = gates[net.value_heads + h] + biases[h];
        const double decay = std::exp(rates[h] * (std::max(a, 0.0) + std::log1p(std::exp(-std::abs(a)))));
        for (size_t j = 0; j < net.value_size; ++j) {
          const size_t column = h * net.value_size + j;
          for (double& value : state[j]) value *= decay;
          const double change =
              sigmoid(gates[h]) * (qkv[2 * net.key_heads * net.key_size + column] - dot(key, state[j]));
          for (size_t d = 0; d < net.key_size; ++d) state[j][d] += key[d] * change;
          buffers_[op.out][t][column] = dot(query, state[j]) / std::sqrt(static_cast<double>(net.key_size));
        }
      }
    }
  }

  void operator()(const KeepLast& op) {
    for (size_t t = first_; t < tokens_.size(); ++t) buffers_[op.out][t - first_] = buffers_[op.in][t];
  }

 private:
  static constexpr double kInfinity = std::numeric_limits<double>::infinity();

  struct Visit {
    size_t expert;
    double weight;
  };

  void run(const std::vector<Operation>& operations) {
    for (const Operation& operation : operations) std::visit(*this, operation);
  }

  // Every position goes through every pass, and one that has halted gets its state back.
  void refine() {
    const Refinement& block = model_.refinement;
    Row halting(results_.size());
    for (size_t pass = 0; pass < settings_.budget; ++pass) {
      const Rows before = buffers_[block.state];
      run(block.pass);
      for (size_t t = 0; t < results_.size() && settings_.halts; ++t) {
        if (halted_[t]) buffers_[block.state][t] = before[t];
        halting[t] += sigmoid(buffers_[block.halting][t][0]);
        note_margin(t, std::abs(halting[t] - config_.refinement->halt_threshold));
        halted_[t] = halting[t] >= config_.refinement->halt_threshold;
      }
    }
    run(block.finish);
  }

  void note_margin(size_t t, double margin) {
    if (!halted_[t]) results_[t].margin = std::min(results_[t].margin, margin);
  }

  static Row as_integers(const std::vector<float>& values) {
    Row out;
    for (size_t first = 0; first < values.size(); first += kQuantBlock) {
      const size_t count = std::min(kQuantBlock, values.size() - first);
      const QuantizedBlock block = quantize_inputs(std::span(values).subspan(first, count));
      for (size_t i = 0; i < count; ++i) out.push_back(block.values[i] * double{block.scale});
    }
    return out;
  }

  static double dot(std::span<const double> a, std::span<const double> b) {
    return std::inner_product(a.begin(), a.end(), b.begin(), 0.0);
  }

  static void softmax(Row& scores) {
    const double largest = std::ranges::max(scores);
    for (double& score : scores) score = std::exp(score - largest);
    const double sum = std::accumulate(scores.begin(), scores.end(), 0.0);
    for (double& score : scores) score /= sum;
  }

  static double sigmoid(double x) { return 1 / (1 + std::exp(-x)); }

  static std::span<double> head(Row& row, size_t index, size_t size) {
    return std::span(row).subspan(index * size, size);
  }

  static Row of_unit_length(std::span<const double> values) {
    const double length = std::sqrt(dot(values, values) + kUnitLengthEpsilon);
    return mapped(values, [&](double value) { return value / length; });
  }

  Row matrix_row(WeightId weight, size_t row) const {
    std::vector<float> values(model_.weights[weight].columns);
    const WeightType type = type_in_memory(model_.weights[weight], settings_.precision);
    std::vector<std::byte> bytes(row_bytes(type, values.size()));
    files_.read_row_as(weight, row, type, bytes.data());
    dequantize(type, bytes.data(), values);
    return {values.begin(), values.end()};
  }

  static double activated(const Activation& activation, double x, double factor) {
    const double limit = activation.limit;
    switch (activation.kind) {
      case Activation::Kind::silu: return x * sigmoid(x) * factor;
      case Activation::Kind::sigmoid: return sigmoid(x) * factor;
      case Activation::Kind::soft_cap: return limit * std::tanh(x / limit) * factor;
      case Activation::Kind::clamped_swish:
        x = std::min(x, limit);
        return x * sigmoid(activation.slope * x) * (std::clamp(factor, -limit, limit) + 1);
      default:
        return 0.5 * x * (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x))) *
               factor;
    }
  }

  void normalize(std::span<double> row, WeightId scale, std::optional<WeightId> bias, double epsilon) const {
    const auto size = static_cast<double>(row.size());
    const double mean = bias ? std::accumulate(row.begin(), row.end(), 0.0) / size : 0;
    for (double& value : row) value -= mean;
    const double deviation = std::sqrt(dot(row, row) / size + epsilon);
    const std::vector<float> gains = files_.read_vector(scale);
    const std::vector<float> shifts = bias ? files_.read_vector(*bias) : std::vector<float>(row.size());
    for (size_t j = 0; j < row.size(); ++j) row[j] = row[j] / deviation * gains[j] + shifts[j];
  }

  static void rotate(std::span<double> values, const Rotation& rotation, size_t position) {
    const size_t half = rotation.frequencies.size();
    for (size_t i = 0; i < half; ++i) {
      // transformers forms the angle in single precision, and checkpoints were trained on that.
      const double angle = static_cast<float>(position) * rotation.frequencies[i];
      const double x = values[i] * rotation.gain;
      const double y = values[half + i] * rotation.gain;
      values[i] = x * std::cos(angle) - y * std::sin(angle);
      values[half + i] = y * std::cos(angle) + x * std::sin(angle);
    }
  }

  const Model& model_;
  const ModelConfig& config_;
  const WeightFiles& files_;
  const Settings& settings_;
  FloatType type_;
  std::span<const Token> tokens_;
  size_t first_;
  const Imitation& imitation_;
  std::vector<Rows> buffers_;
  std::map<size_t, Rows> caches_;  // the latest of each kind of attention
  double misrouting_ = 0;
  std::vector<Visit> routes_;
  std::vector<ReferenceLogits> results_;  // [position from first_]
  std::vector<bool> halted_;
};

}  // namespace

std::vector<ReferenceLogits> reference_logits(const Model& model, const WeightFiles& files,
                                              const Settings& settings, std::span<const Token> tokens,
                                              size_t first, const Imitation& imitation) {
  return ReferenceStep(model, files, settings, tokens, first, imitation).logits();
}

}  // namespace nightbench
