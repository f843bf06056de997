#include "engine/cuda/session_memory.h"

#include <cmath>

#include "engine/cuda/packed_rows.h"

namespace nightbench::cuda {
namespace {

size_t whole_chunks(size_t values) { return (values + 7) / 8 * 8; }

size_t most_experts(const ModelConfig& config, const Settings& settings) {
  return std::max(config.experts ? config.experts->count : 0,
                  settings.budget > 0 ? config.refinement->experts : 0);
}

Cache take_cache(Memory& memory, const AttentionConfig& kind, const Settings& settings, size_t positions) {
  const size_t stride = whole_chunks(kind.head_size);
  const auto side = [&] {
    return memory.take<char>(
        {settings.batch, positions, kind.kv_heads, stride, size_of(float_type_of(settings.precision))});
  };
  return {side(),
          side(),
          static_cast<int>(positions),
          static_cast<int>(kind.heads),
          static_cast<int>(kind.kv_heads),
          static_cast<int>(kind.head_size),
          static_cast<int>(stride)};
}

// Padding and masked positions are computed with a weight of zero, which would not hide a NaN.
void zero_cache(const Gpu& gpu, const Cache& cache, const Settings& settings) {
  for (char* side : {cache.keys, cache.values}) {
    if (side == nullptr) continue;
    gpu.zero(side, settings.batch * cache.capacity * cache.kv_heads * cache.head_stride *
                       size_of(float_type_of(settings.precision)));
  }
}

}  // namespace

SessionState::SessionState(const Model& model, const Settings& settings, Memory::Mode mode) : memory(mode) {
  const ModelConfig& config = model.config;
  const size_t batch = settings.batch;
  for (const AttentionConfig& kind : config.attention) {
    OfKind& own = attention.emplace_back();
    while (own.caches.size() < kind.caches)
      own.caches.push_back(take_cache(memory, kind, settings, settings.slots(kind)));
    own.rotations = memory.take<float>({settings.capacity, kind.rotation.frequencies.size(), 2});
  }
  for (const auto& net = config.delta_net; net && delta_nets.size() < net->layers;) {
    delta_nets.push_back({memory.take<float>({batch, net->value_heads, net->key_size, net->value_size}),
                          memory.take<float>({batch, net->taps - 1, net->channels()})});
  }
  progress = {memory.take<int>({settings.capacity + 1, batch}), memory.take<int>({batch}),
              static_cast<int>(batch)};
  if (most_experts(config, settings) == 0) return;
  work = memory.take<Work>({settings.capacity});
  route_counts = memory.take<int>({most_experts(config, settings)});
  refining = {memory.take<int>({batch}), memory.take<int>({1}), memory.take<float>({batch})};
}

void SessionState::initialise(const Gpu& gpu, const ModelConfig& config, const Settings& settings) const {
  if (route_counts != nullptr) gpu.zero(route_counts, most_experts(config, settings) * sizeof(int));
  for (size_t kind = 0; kind < attention.size(); ++kind) {
    for (const Cache& cache : attention[kind].caches) zero_cache(gpu, cache, settings);
    const Rotation& rotation = config.attention[kind].rotation;
    std::vector<float> turns;
    for (size_t position = 0; position < settings.capacity; ++position) {
      for (const float frequency : rotation.frequencies) {
        const double angle = static_cast<float>(position) * frequency;
        for (const double value : {std::cos(angle), std::sin(angle)})
          turns.push_back(static_cast<float>(value * rotation.gain));
      }
    }
    gpu.upload(attention[kind].rotations, std::as_bytes(std::span(turns)));
  }
}

Scratch::Scratch(const Model& model, const Settings& settings, size_t tokens, Memory::Mode mode)
    : memory(mode) {
  const ModelConfig& config = model.config;
  const StepShape largest = settings.shape(0, tokens);
  size_t widest = 0;
  for (const Buffer& buffer : model.buffers) {
    const size_t stride = whole_chunks(buffer.width);
    buffers.push_back({memory.take<float>({largest.rows(buffer), stride}), 0, static_cast<int>(buffer.width),
                       static_cast<int>(stride)});
    if (buffer.extent == Buffer::Extent::tokens) widest = std::max(widest, buffer.width);
  }

  size_t staged_bytes = 0;  // for each sequence
  for (const auto* operations : {&model.step, &model.refinement.pass, &model.refinement.finish}) {
    for (const Operation& operation : *operations) {
      const auto* linear = std::get_if<Linear>(&operation);
      if (linear == nullptr) continue;
      const Weight& weight = model.weights[linear->matrix];
      const RowLayout layout(weight, settings.precision);
      if (linear->by_expert && !is_quantized(layout.type)) continue;
      const size_t rows = largest.rows(model.buffers[linear->in]) / settings.batch;
      staged_bytes = std::max(staged_bytes, rows * layout.columns * (layout.format == Format::f32 ? 4 : 2));
      // A head, which is far larger than a layer's matrices, goes through in pieces.
      if (is_quantized(layout.type) && !linear->by_expert)
        dequantized_values =
            std::max(dequantized_values, whole_chunks(std::min(weight.rows, widest)) * layout.columns);
    }
  }
  staged = memory.take<std::byte>({settings.batch, staged_bytes});
  dequantized = memory.take<Half>({dequantized_values});

  size_t head_scores = 0;
  size_t head_partials = 0;
  for (const AttentionConfig& kind : config.attention) {
    prompts.push_back(take_cache(memory, kind, settings, tokens > settings.slots(kind) ? tokens : 0));
    // The most is held by the prompt, or by the last token.
    const size_t queries =
        settings.attention == AttentionKernel::math ? tokens : std::min(tokens, kScoreChunk);
    head_scores =
        std::max({head_scores, queries * settings.shape_for(kind, largest).attended, settings.slots(kind)});
    head_partials = std::max(head_partials, whole_chunks(kind.head_size) + 2);
  }
  const size_t heads = config.attention.empty() ? 0 : config.attention.front().heads;  // alike in all kinds
  if (settings.attention != AttentionKernel::flash)
    scores = memory.take<float>({settings.batch, heads, head_scores});
  partials = memory.take<float>({settings.batch, heads, kMostSplits, head_partials});

  const ExpertsConfig experts = config.experts.value_or(ExpertsConfig{});
  routes = memory.take<int>({most_experts(config, settings), settings.batch, config.experts ? tokens : 1});
  visited = memory.take<int>({most_experts(config, settings)});
  chosen =
      memory.take<int>({settings.batch, experts.layers * tokens * experts.kept + settings.computed_experts});
  route_weights =
      memory.take<float>({settings.batch, std::max(tokens * experts.kept, settings.computed_experts)});
}

void Scratch::initialise(const Gpu& gpu, const Settings& settings) const {
  for (const Cache& cache : prompts) zero_cache(gpu, cache, settings);
}

}  // namespace nightbench::cuda
