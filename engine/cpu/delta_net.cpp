#include "engine/cpu/delta_net.h"

#include <algorithm>
#include <cmath>

namespace nightbench {
namespace {

// A chunk is as long as a panel is wide, so its transposed keys are both one panel and a matrix of rows.
constexpr size_t kChunk = kPanelWidth;
// A decay below e to this power counts as zero. Its products would be subnormal, which some CPUs are slow at.
constexpr float kLowestLogDecay = -40;

size_t state_floats(const DeltaNetConfig& net) {
  return round_up(net.value_size, kPanelWidth) * net.key_size;
}

size_t head_scratch_floats(const DeltaNetConfig& net) {
  return kChunk *
         (3 * round_up(net.key_size, kPanelWidth) + 3 * round_up(net.value_size, kPanelWidth) + 2 * kChunk);
}

float decay_of(float logarithm) { return logarithm < kLowestLogDecay ? 0 : std::exp(logarithm); }

}  // namespace

// One value head of one sequence. With G[i] the logarithm of the decay from the chunk's start through token
// i, S the state before the chunk, and u[i] what token i adds to the state along its key:
//   u[i]   = strength[i] (v[i] - e^G[i] k[i] S - the sum over j < i of e^(G[i] - G[j]) (k[i] . k[j]) u[j])
//   out[i] = e^G[i] q[i] S + the sum over j <= i of e^(G[i] - G[j]) (q[i] . k[j]) u[j]
// So the state is read and written once a chunk, and all but the short sums are matrix products.
class DeltaNet::Head {
 public:
  Head(const DeltaNet& owner, const DeltaCall& call, size_t item, size_t thread)
      : owner_(owner),
        net_(owner.net_),
        kernels_(owner.kernels_),
        call_(call),
        head_(item % net_.value_heads),
        panels_(divide_up(net_.value_size, kPanelWidth)),
        state_(owner.states_.floats() +
               (call.layer * owner.batch_ * net_.value_heads + item) * state_floats(net_)),
        probes_{owner.scratch_.floats() + thread * head_scratch_floats(net_),
                round_up(net_.key_size, kPanelWidth)},
        transposed_{probes_.row(2 * kChunk), kChunk},
        recalled_{probes_.row(3 * kChunk), panels_ * kPanelWidth},
        changes_(recalled_.row(2 * kChunk)),
        overlaps_{recalled_.row(3 * kChunk), kChunk} {}

  void forget() const { std::fill_n(state_, state_floats(net_), 0.0F); }

  void step(size_t row) {
    load(row, 1);
    std::copy_n(values(row), net_.value_size, recalled_.data);
    std::fill(recalled_.data + net_.value_size, recalled_.row(1), 0.0F);
    for (size_t panel = 0; panel < panels_; ++panel) {
      kernels_.delta_step({state_panel(panel), net_.key_size, probes_.row(1), probes_.row(0),
                           recalled_.data + panel * kPanelWidth, decay_of(static_cast<float>(logs_[0])),
                           strengths_[0]});
    }
    write(row, recalled_.data);
  }

  void chunk(size_t row, size_t count) {
    load(row, count);
    for (size_t i = 0; i < count; ++i) {
      for (size_t d = 0; d < net_.key_size; ++d) transposed_.row(d)[i] = probes_.row(i)[d];
    }
    kernels_.multiply(
        {probes_, as_panels(state_, net_.key_size), recalled_, 2 * count, panels_, net_.key_size});
    kernels_.multiply({probes_, as_panels(transposed_.data, 0), overlaps_, 2 * count, 1, net_.key_size});

    const Panels changes = as_panels(changes_, kChunk);
    std::array<float, kChunk> decays{};  // from each token to token i
    float from_start = 0;
    for (size_t i = 0; i < count; ++i) {
      for (size_t j = 0; j < kChunk; ++j) {
        const auto logarithm = static_cast<float>(logs_[i] - logs_[std::min(i, j)]);
        decays[j] = j > i || logarithm < kLowestLogDecay ? -INFINITY : logarithm;
      }
      kernels_.exponentiate(decays.data(), kChunk, 0);
      for (size_t j = 0; j < kChunk; ++j) {
        overlaps_.row(i)[j] = j < i ? -strengths_[i] * decays[j] * overlaps_.row(i)[j] : 0;
        overlaps_.row(count + i)[j] = j <= i ? decays[j] * overlaps_.row(count + i)[j] : 0;
      }
      from_start = decay_of(static_cast<float>(logs_[i]));
      float* change = recalled_.row(i);
      kernels_.blend(values(row + i), change, net_.value_size, strengths_[i], -strengths_[i] * from_start);
      if (i > 0)
        kernels_.multiply({overlaps_.from(i), changes, recalled_.from(i), 1, panels_, i, nullptr, true});
      for (size_t panel = 0; panel < panels_; ++panel)
        std::copy_n(change + panel * kPanelWidth, kPanelWidth, changes_ + (panel * kChunk + i) * kPanelWidth);
      kernels_.scale(recalled_.row(count + i), recalled_.row(count + i), net_.value_size, from_start);
    }
    kernels_.multiply(
        {overlaps_.from(count), changes, recalled_.from(count), count, panels_, count, nullptr, true});
    for (size_t i = 0; i < count; ++i) write(row + i, recalled_.row(count + i));

    for (size_t d = 0; d < net_.key_size; ++d) {
      for (size_t j = 0; j < kChunk; ++j) transposed_.row(d)[j] *= decays[j];
    }
    for (size_t panel = 0; panel < panels_; ++panel) {
      float* own = state_panel(panel);
      kernels_.scale(own, own, net_.key_size * kPanelWidth, from_start);
      kernels_.multiply(
          {transposed_, changes.from(panel), {own, kPanelWidth}, net_.key_size, 1, count, nullptr, true});
    }
  }

 private:
  static Panels as_panels(const float* data, size_t depth) {
    return {WeightType::f32, reinterpret_cast<const std::byte*>(data), depth * kPanelWidth * sizeof(float)};
  }
  float* state_panel(size_t panel) const { return state_ + panel * net_.key_size * kPanelWidth; }
  const float* values(size_t row) const {
    return call_.qkv.row(row) + 2 * net_.key_heads * net_.key_size + head_ * net_.value_size;
  }
  void write(size_t row, const float* outputs) const {
    std::copy_n(outputs, net_.value_size, call_.out.row(row) + head_ * net_.value_size);
  }

  // A vector of unit length is its RMS norm over the root of its size.
  void load(size_t row, size_t count) {
    const auto size = static_cast<float>(net_.key_size);
    const auto probe = [&](size_t from, size_t head, size_t to, float factor) {
      kernels_.normalize(call_.qkv.row(from) + head * net_.key_size, probes_.row(to), net_.key_size,
                         owner_.ones_.data(), nullptr, kUnitLengthEpsilon / size);
      kernels_.scale(probes_.row(to), probes_.row(to), net_.key_size, factor);
    };
    double sum = 0;
    for (size_t i = 0; i < count; ++i) {
      probe(row + i, net_.key_heads + net_.key_head_of(head_), i, 1 / std::sqrt(size));
      probe(row + i, net_.key_head_of(head_), count + i, 1 / size);
      const float* gates = call_.gates.row(row + i);
      const float a = gates[net_.value_heads + head_] + call_.rate_biases[head_];
      logs_[i] = sum += call_.rates[head_] * (std::max(a, 0.0F) + std::log1p(std::exp(-std::abs(a))));
      strengths_[i] = 1 / (1 + std::exp(-gates[head_]));
    }
  }

  const DeltaNet& owner_;
  const DeltaNetConfig& net_;
  const Kernels& kernels_;
  const DeltaCall& call_;
  size_t head_;
  size_t panels_;
  float* state_;
  Rows probes_;      // the chunk's keys, and then its queries
  Rows transposed_;  // its keys: [key_size][kChunk]
  Rows recalled_;    // probes * state. The keys' rows become u, and the queries' the outputs
  float* changes_;   // u, as panels
  Rows overlaps_;    // probes * keys
  std::array<double, kChunk> logs_{};  // G. A difference of two large sums would lose too much in fp32
  std::array<float, kChunk> strengths_{};
};

double DeltaNet::bytes_needed(const DeltaNetConfig& net, const Settings& settings) {
  const size_t floats = net.value_heads * state_floats(net) + (net.taps - 1) * net.channels();
  return sizeof(float) * (static_cast<double>(net.layers * floats) * static_cast<double>(settings.batch) +
                          static_cast<double>(settings.threads * head_scratch_floats(net)));
}

DeltaNet::DeltaNet(const ModelConfig& config, const Settings& settings, const Kernels& kernels)
    : net_(*config.delta_net),
      activation_(config.activation),
      kernels_(kernels),
      batch_(settings.batch),
      ones_(net_.key_size, 1),
      states_(net_.layers * batch_ * net_.value_heads * state_floats(net_) * sizeof(float)),
      earlier_(net_.layers * batch_ * (net_.taps - 1) * net_.channels() * sizeof(float)),
      scratch_(settings.threads * head_scratch_floats(net_) * sizeof(float)) {}

void DeltaNet::convolve(const ConvolveCall& call, size_t filled, size_t tokens, size_t item) const {
  const size_t sequence = item / call.panels.parts;
  const size_t channels = net_.channels();
  const size_t first = call.panels.first(item % call.panels.parts) * kPanelWidth;
  const size_t count = std::min(channels - first, call.panels.size(item % call.panels.parts) * kPanelWidth);
  const size_t kept = net_.taps - 1;
  const Rows earlier = Rows{earlier_.floats(), channels}.from((call.layer * batch_ + sequence) * kept, first);
  for (size_t row = 0; row < kept && filled == 0; ++row) std::fill_n(earlier.row(row), count, 0.0F);
  // Row `index` of the kept inputs followed by this step's.
  const auto input = [&](size_t index) {
    return index < kept ? earlier.row(index) : call.in.row(sequence * tokens + index - kept) + first;
  };
  std::array<const float*, kMostTaps> rows{};
  for (size_t token = 0; token < tokens; ++token) {
    for (size_t tap = 0; tap < net_.taps; ++tap) rows[tap] = input(token + tap);
    float* out = call.out.row(sequence * tokens + token) + first;
    kernels_.convolve(std::span(rows).first(net_.taps), call.taps + first, channels, out, count);
    kernels_.activate(activation_, out, nullptr, out, count);
  }
  for (size_t row = 0; row < kept; ++row) std::copy_n(input(tokens + row), count, earlier.row(row));
}

void DeltaNet::run(const DeltaCall& call, size_t filled, size_t tokens, size_t item, size_t thread) const {
  Head head(*this, call, item, thread);
  const size_t row = item / net_.value_heads * tokens;
  if (filled == 0) head.forget();
  if (tokens == 1) return head.step(row);
  for (size_t done = 0; done < tokens; done += kChunk)
    head.chunk(row + done, std::min(kChunk, tokens - done));
}

}  // namespace nightbench
