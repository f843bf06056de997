#include "engine/cpu/attention.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>

namespace nightbench {
namespace {

constexpr size_t kFlashKeys = 128;
constexpr size_t kQueryRows = 48;  // with 128 keys, a tile's scores fill most of the first-level cache

// Spans decide the order of a sum, so their number takes no account of the threads: any number of those gives
// the same bits. A power of two shares out evenly among the usual ones, and a short span is slow to read.
size_t spans_for(size_t tiles, size_t keys) {
  constexpr size_t kEnoughTiles = 16;
  if (tiles >= kEnoughTiles || keys < kFlashKeys) return 1;
  return std::clamp<size_t>(std::bit_floor(keys / 512), 2, 16);
}

KvCache prompt_cache(const AttentionConfig& config, const Settings& settings) {
  return {config, settings, settings.prompt_len > settings.slots(config) ? 1U : 0U, settings.prompt_len};
}

}  // namespace

// Row r is the query of token r / group and of head r % group in the group.
struct Attention::Tile {
  CacheHead head;
  Panels keys, values;
  const float* sinks;  // of the group, or null
  size_t token;        // the first, within the step
  size_t position;     // of that token, or in a cache that has come round, of its last slot
  size_t rows;
  Rows queries, outputs, scores;
  float* largest;  // [rows], of the scores so far
  float* sums;     // [rows], of their exponentials; `outputs` is not yet divided by it
};

Attention::Layout::Layout(const AttentionConfig& config, const Settings& settings)
    : group(config.heads / config.kv_heads),
      tile_tokens(std::clamp<size_t>(kQueryRows / group, 1, settings.prompt_len)),
      tile_rows(tile_tokens * group),
      head_stride(round_up(config.head_size, kPanelWidth)),
      thread_floats(2 * tile_rows * head_stride + 2 * round_up(tile_rows, kPanelWidth)),
      span_floats(group * head_stride + 2 * round_up(group, kPanelWidth)) {
  const size_t heads = settings.batch * config.kv_heads;
  most_spans = heads * spans_for(heads, settings.slots(config));
  const auto scores_of = [&](const StepShape& step) {
    const StepShape shape = settings.shape_for(config, step);
    const double rows =
        settings.attention == AttentionKernel::math
            ? static_cast<double>(shape.batch * shape.tokens) * static_cast<double>(config.heads)
            : static_cast<double>(settings.threads * std::min(tile_tokens, shape.tokens) * group);
    return rows * static_cast<double>(score_stride(settings.attention, shape));
  };
  score_floats = std::max(scores_of(settings.shape(0, settings.prompt_len)),
                          scores_of(settings.shape(settings.capacity - 1, 1)));
}

// One token's few queries take as many scores as a full tile, and so read the cache in long runs.
size_t Attention::Layout::block_keys(const StepShape& shape) const {
  return kFlashKeys * (shape.tokens == 1 ? divide_up(kQueryRows, group) : 1);
}

size_t Attention::Layout::score_stride(AttentionKernel kernel, const StepShape& shape) const {
  return kPanelWidth +
         (kernel == AttentionKernel::flash ? block_keys(shape) : round_up(shape.attended, kPanelWidth));
}

double Attention::bytes_needed(const AttentionConfig& config, const Settings& settings) {
  const Layout layout(config, settings);
  const size_t slots = settings.slots(config);
  return KvCache::bytes_needed(config, settings, config.caches, slots) +
         KvCache::bytes_needed(config, settings, settings.prompt_len > slots ? 1 : 0, settings.prompt_len) +
         sizeof(float) * (static_cast<double>(settings.threads * layout.thread_floats +
                                              layout.most_spans * layout.span_floats +
                                              settings.capacity * 2 * config.rotation.frequencies.size()) +
                          layout.score_floats);
}

Attention::Attention(const AttentionConfig& config, const Settings& settings, const Kernels& kernels)
    : config_(config),
      kernels_(kernels),
      kernel_(settings.attention),
      threads_(settings.threads),
      slots_(settings.slots(config)),
      caches_(config, settings, config.caches, slots_),
      prompt_(prompt_cache(config, settings)),
      layout_(config, settings),
      scratch_(settings.threads * layout_.thread_floats * sizeof(float)),
      scores_(static_cast<size_t>(layout_.score_floats) * sizeof(float)),
      spans_(layout_.most_spans * layout_.span_floats * sizeof(float)) {
  const Rotation& rotation = config.rotation;
  const size_t half = rotation.frequencies.size();
  turns_.resize(settings.capacity * 2 * half);
  for (size_t position = 0; position < settings.capacity && half > 0; ++position) {
    for (size_t i = 0; i < half; ++i) {
      const float angle = static_cast<float>(position) * rotation.frequencies[i];
      turns_[2 * position * half + i] = std::cos(angle) * rotation.gain;
      turns_[(2 * position + 1) * half + i] = std::sin(angle) * rotation.gain;
    }
  }
}

void Attention::prepare_head(float* head, const float* gains, float epsilon, size_t position) const {
  const size_t half = config_.rotation.frequencies.size();
  if (gains != nullptr) kernels_.normalize(head, head, config_.head_size, gains, nullptr, epsilon);
  if (half > 0) kernels_.rotate(head, &turns_[position * 2 * half], half);
}

void Attention::write(const AttentionCall& call, const HeadNorms& norms, bool has_only_queries, size_t filled,
                      size_t row, size_t head) {
  const size_t tokens = call.shape.tokens;
  const size_t position = filled + row % tokens;
  const Rows heads{call.qkv.row(row), config_.head_size};
  for (size_t query = 0; query < layout_.group; ++query)
    prepare_head(heads.row(head * layout_.group + query), norms.query, norms.epsilon, position);
  if (has_only_queries) return;
  float* key = heads.row(config_.heads + head);
  float* value = heads.row(config_.heads + config_.kv_heads + head);
  if (config_.values_are_keys) std::copy_n(key, config_.head_size, value);
  if (norms.value != nullptr)
    kernels_.normalize(value, value, config_.head_size, norms.value, nullptr, norms.epsilon);
  prepare_head(key, norms.key, norms.epsilon, position);
  if (tokens > slots_) prompt_.write(kernels_, {0, row / tokens, head}, position, key, value);
  if (position + slots_ >= filled + tokens)
    caches_.write(kernels_, {call.cache, row / tokens, head}, position % slots_, key, value);
}

void Attention::fit(const Settings& settings) {
  layout_ = Layout(config_, settings);
  prompt_ = prompt_cache(config_, settings);
  scratch_ = Block(settings.threads * layout_.thread_floats * sizeof(float));
  scores_ = Block(static_cast<size_t>(layout_.score_floats) * sizeof(float));
}

size_t Attention::tiles(const StepShape& shape) const {
  return shape.batch * config_.kv_heads * divide_up(shape.tokens, layout_.tile_tokens);
}

size_t Attention::spans(const StepShape& shape) const {
  if (kernel_ != AttentionKernel::flash || shape.tokens > 1) return 1;
  return spans_for(tiles(shape), shape.attended);
}

size_t Attention::passes(const AttentionCall& call) const {
  if (kernel_ == AttentionKernel::math) return 3;
  return call.spans > 1 ? 2 : 1;
}

size_t Attention::items(const AttentionCall& call, size_t pass) const {
  const size_t count = tiles(call.shape);
  return call.spans > 1 && pass == 0 ? std::min(threads_, count * call.spans) : count;
}

Attention::Tile Attention::locate(const AttentionCall& call, size_t filled, size_t tile,
                                  size_t thread) const {
  const size_t per_head = divide_up(call.shape.tokens, layout_.tile_tokens);
  const size_t head = tile / per_head;
  // Late tokens have the most keys. Starting with them lets the threads finish together.
  const size_t token = (per_head - 1 - tile % per_head) * layout_.tile_tokens;
  const size_t score_row = kernel_ == AttentionKernel::math
                               ? (head * call.shape.tokens + token) * layout_.group
                               : thread * std::min(layout_.tile_tokens, call.shape.tokens) * layout_.group;
  const Rows queries{scratch_.floats() + thread * layout_.thread_floats, layout_.head_stride};
  float* largest = queries.row(2 * layout_.tile_rows);
  const bool overflows = call.shape.tokens > slots_;
  const KvCache& cache = overflows ? prompt_ : caches_;
  const CacheHead place{overflows ? 0 : call.cache, head / config_.kv_heads, head % config_.kv_heads};
  return {place,
          cache.keys(place),
          cache.values(place),
          call.sinks != nullptr ? call.sinks + place.head * layout_.group : nullptr,
          token,
          std::min(filled, slots_ - 1) + token,
          std::min(layout_.tile_tokens, call.shape.tokens - token) * layout_.group,
          queries,
          queries.from(layout_.tile_rows),
          Rows{scores_.floats(), layout_.score_stride(kernel_, call.shape)}.from(score_row),
          largest,
          largest + round_up(layout_.tile_rows, kPanelWidth)};
}

void Attention::load_queries(const AttentionCall& call, const Tile& tile) const {
  for (size_t r = 0; r < tile.rows; ++r) {
    const float* token =
        call.qkv.row(tile.head.sequence * call.shape.tokens + tile.token + r / layout_.group);
    const size_t head = tile.head.head * layout_.group + r % layout_.group;
    kernels_.scale(token + head * config_.head_size, tile.queries.row(r), config_.head_size, config_.scale);
  }
}

// Scores for `count` keys from `first`, a multiple of 16. What a query may not see is -infinity, up to the
// end of the last panel.
void Attention::score(const Tile& tile, size_t first, size_t count) const {
  const size_t panels = divide_up(count, kPanelWidth);
  kernels_.multiply(
      {tile.queries, tile.keys.from(first / kPanelWidth), tile.scores, tile.rows, panels, config_.head_size});
  const size_t window = config_.window;
  const size_t end = first + panels * kPanelWidth;
  for (size_t r = 0; r < tile.rows; ++r) {
    const size_t seen_end = tile.position + r / layout_.group + 1;
    const size_t seen_first = window > 0 && seen_end > window ? seen_end - window : 0;
    float* row = tile.scores.row(r);
    std::fill(row, row + (std::clamp(seen_first, first, end) - first),
              -std::numeric_limits<float>::infinity());
    std::fill(row + (std::clamp(seen_end, first, end) - first), row + (end - first),
              -std::numeric_limits<float>::infinity());
  }
}

void Attention::mix(const Tile& tile, size_t first, size_t count, bool accumulate) const {
  kernels_.multiply({tile.scores, tile.values.from(0, first), tile.outputs, tile.rows,
                     layout_.head_stride / kPanelWidth, count, nullptr, accumulate});
}

// What a row's sink adds to the sum of its exponentials.
float Attention::sink(const Tile& tile, size_t row, float largest) const {
  return tile.sinks != nullptr ? std::exp(tile.sinks[row % layout_.group] - largest) : 0;
}

void Attention::softmax(const Tile& tile, size_t count) const {
  const size_t padded = round_up(count, kPanelWidth);
  for (size_t r = 0; r < tile.rows; ++r) {
    float* row = tile.scores.row(r);
    const float largest = kernels_.maximum(row, padded);
    kernels_.scale(row, row, padded,
                   1 / (kernels_.exponentiate(row, padded, largest) + sink(tile, r, largest)));
  }
}

void Attention::stream(const Tile& tile, size_t first, size_t end, size_t block) const {
  // Finite, so that a block in which a row sees nothing gives zeros and not NaN.
  std::fill_n(tile.largest, tile.rows, std::numeric_limits<float>::lowest());
  std::fill_n(tile.sums, tile.rows, 0.0F);
  for (size_t key = first; key < end; key += block) {
    const size_t count = std::min(block, end - key);
    const size_t padded = round_up(count, kPanelWidth);
    score(tile, key, count);
    for (size_t r = 0; r < tile.rows; ++r) {
      const float largest = kernels_.maximum(tile.scores.row(r), padded);
      if (largest > tile.largest[r] && key > first) {
        const float shrink = std::exp(tile.largest[r] - largest);
        tile.sums[r] *= shrink;
        kernels_.scale(tile.outputs.row(r), tile.outputs.row(r), layout_.head_stride, shrink);
      }
      tile.largest[r] = std::max(tile.largest[r], largest);
      tile.sums[r] += kernels_.exponentiate(tile.scores.row(r), padded, tile.largest[r]);
    }
    mix(tile, key, count, key > first);
  }
}

void Attention::write_output(const AttentionCall& call, const Tile& tile) const {
  for (size_t r = 0; r < tile.rows; ++r) {
    float* token = call.out.row(tile.head.sequence * call.shape.tokens + tile.token + r / layout_.group);
    const size_t head = tile.head.head * layout_.group + r % layout_.group;
    kernels_.scale(
        tile.outputs.row(r), token + head * config_.head_size, config_.head_size,
        kernel_ == AttentionKernel::flash ? 1 / (tile.sums[r] + sink(tile, r, tile.largest[r])) : 1);
  }
}

// A tile leaves out the keys of this step's later tokens, and those behind its window. It never leaves out
// the empty positions that a static cache or a bucket adds: their cost is what those settings measure.
std::pair<size_t, size_t> Attention::keys_of(const AttentionCall& call, const Tile& tile) const {
  const size_t window = config_.window;
  return {
      window > 0 && tile.position >= window ? (tile.position - window + 1) / kPanelWidth * kPanelWidth : 0,
      call.shape.attended - (call.shape.tokens - tile.token - tile.rows / layout_.group)};
}

Attention::Tile Attention::with_sums_of_span(Tile tile, size_t span) const {
  tile.outputs.data = spans_.floats() + span * layout_.span_floats;
  tile.largest = tile.outputs.row(layout_.group);
  tile.sums = tile.largest + round_up(layout_.group, kPanelWidth);
  return tile;
}

void Attention::stream_span(const AttentionCall& call, size_t filled, size_t span, size_t thread) const {
  const Tile tile = with_sums_of_span(locate(call, filled, span / call.spans, thread), span);
  const auto [first, end] = keys_of(call, tile);
  const Split panels{divide_up(end - first, kPanelWidth), call.spans};
  load_queries(call, tile);
  stream(tile, first + panels.first(span % call.spans) * kPanelWidth,
         std::min(end, first + panels.first(span % call.spans + 1) * kPanelWidth),
         layout_.block_keys(call.shape));
}

void Attention::merge_spans(const AttentionCall& call, const Tile& tile, size_t first_span) const {
  for (size_t r = 0; r < tile.rows; ++r) {
    float largest = std::numeric_limits<float>::lowest();
    for (size_t span = 0; span < call.spans; ++span)
      largest = std::max(largest, with_sums_of_span(tile, first_span + span).largest[r]);
    float* out = tile.outputs.row(r);
    std::fill_n(out, config_.head_size, 0.0F);
    tile.largest[r] = largest;
    tile.sums[r] = 0;
    for (size_t span = 0; span < call.spans; ++span) {
      const Tile part = with_sums_of_span(tile, first_span + span);
      const float weight = std::exp(part.largest[r] - largest);
      tile.sums[r] += weight * part.sums[r];
      for (size_t d = 0; d < config_.head_size; ++d) out[d] += weight * part.outputs.row(r)[d];
    }
  }
}

void Attention::run(const AttentionCall& call, size_t filled, size_t pass, size_t item, size_t thread) const {
  if (call.spans > 1 && pass == 0) {
    const Split spans{tiles(call.shape) * call.spans, items(call, pass)};
    for (size_t span = spans.first(item); span < spans.first(item + 1); ++span)
      stream_span(call, filled, span, thread);
    return;
  }
  const Tile tile = locate(call, filled, item, thread);
  const auto [first, end] = keys_of(call, tile);
  if (pass == 0) load_queries(call, tile);
  if (call.spans > 1) {
    merge_spans(call, tile, item * call.spans);
  } else if (kernel_ == AttentionKernel::flash) {
    stream(tile, first, end, layout_.block_keys(call.shape));
  } else if (kernel_ == AttentionKernel::mem_efficient) {
    score(tile, first, end - first);
    softmax(tile, end - first);
    mix(tile, first, end - first, false);
  } else {
    if (pass == 0) score(tile, 0, call.shape.attended);
    if (pass == 1) softmax(tile, call.shape.attended);
    if (pass < 2) return;
    mix(tile, 0, call.shape.attended, false);
  }
  write_output(call, tile);
}

}  // namespace nightbench
