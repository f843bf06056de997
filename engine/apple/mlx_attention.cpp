#include "engine/apple/mlx_attention.h"

namespace nightbench::apple {
namespace {

// For up to 8 queries Metal has only its kernel for vectors, which takes 32 rows for each head of the cache.
constexpr size_t kMostVectorQueries = 8;
constexpr size_t kMostVectorRows = 32;
// Where Metal has no fused kernel, `flash` holds the scores of this many tokens and keys.
constexpr size_t kBlockTokens = 256;
constexpr size_t kBlockKeys = 512;

// Within 0.32, MLX put a window before the mask, and added a way to forbid the fallback.
template <class Array>
Array call_fused(const Array& q, const Array& k, const Array& v, float scale, const std::string& mode,
                 const std::optional<Array>& mask, const std::optional<Array>& sinks) {
  using mx::fast::scaled_dot_product_attention;
  if constexpr (requires {
                  scaled_dot_product_attention(q, k, v, scale, -1, mode, mask, std::nullopt, true);
                }) {
    return scaled_dot_product_attention(q, k, v, scale, -1, mode, mask, sinks,
                                        mx::default_device() == mx::Device::gpu);
  } else {
    return scaled_dot_product_attention(q, k, v, scale, mode, mask, sinks);
  }
}

}  // namespace

size_t cached_head_size(const AttentionConfig& config, const Settings& settings) {
  if (settings.attention != AttentionKernel::flash || config.head_size > 128) return config.head_size;
  return config.head_size <= 64 ? 64 : 128;
}

// In a cache that has come round every slot is within the window, and their order does not matter.
StepAttention::StepAttention(const AttentionConfig& config, const Settings& settings, const StepShape& shape,
                             const mx::array& filled)
    : config_(config),
      settings_(settings),
      shape_(settings.shape_for(config, shape)),
      filled_(mx::minimum(filled, mx::array(static_cast<int>(settings.slots(config)) - 1))) {}

mx::array StepAttention::attend(const Heads& whole, const std::optional<mx::array>& sinks) {
  std::vector<mx::array> parts;
  for (size_t first = 0; first < shape_.tokens; first += tokens_at_once()) {
    const Piece part = piece(first, std::min(tokens_at_once(), shape_.tokens - first));
    Heads own{range_of(whole.queries, 2, first, first + part.count),
              range_of(whole.keys, 2, part.begin, part.end), range_of(whole.values, 2, part.begin, part.end)};
    if (!parts.empty()) {
      // Else MLX would work on many pieces at once, and hold all their scores and masks.
      const std::vector<mx::array> later = mx::depends({own.queries, filled_}, {parts.back()});
      own.queries = later[0];
      filled_ = later[1];
      masks_.clear();
    }
    parts.push_back(is_fused()                                      ? fused(own, sinks, part)
                    : settings_.attention == AttentionKernel::flash ? by_blocks(own, sinks, part)
                                                                    : by_scores(own, sinks, part));
  }
  return parts.size() == 1 ? parts.front() : mx::concatenate(parts, 2);
}

// Metal's kernel for vectors also takes heads of 256.
bool StepAttention::is_fused() const {
  return settings_.attention == AttentionKernel::flash &&
         config_.heads / config_.kv_heads <= kMostVectorRows &&
         (config_.head_size <= 128 || (config_.head_size == 256 && shape_.tokens == 1));
}

size_t StepAttention::tokens_at_once() const {
  if (settings_.attention == AttentionKernel::mem_efficient) return kScoreChunk;
  if (settings_.attention == AttentionKernel::math) return shape_.tokens;
  if (!is_fused()) return kBlockTokens;
  return shape_.tokens <= kMostVectorQueries ? kMostVectorRows / (config_.heads / config_.kv_heads)
                                             : shape_.tokens;
}

StepAttention::Piece StepAttention::piece(size_t first, size_t count) const {
  if (settings_.attention == AttentionKernel::math) return {first, count, 0, shape_.attended};
  const size_t window = config_.window;
  return {first, count, window > 0 && first >= window ? first + 1 - window : 0,
          shape_.attended - (shape_.tokens - first - count)};
}

bool StepAttention::is_plainly_causal(const Piece& piece) const {
  return settings_.dynamic && settings_.multiplier <= 1 &&
         (config_.window == 0 || piece.end - piece.begin <= config_.window);
}

const mx::array& StepAttention::mask(const Piece& piece) {
  if (!masks_.contains(piece)) {
    const auto numbers = [](size_t begin, size_t end) {
      return mx::arange(static_cast<int>(begin), static_cast<int>(end));
    };
    const mx::array age = mx::expand_dims(filled_ + numbers(piece.first, piece.first + piece.count), 1) -
                          numbers(piece.begin, piece.end);
    const mx::array past = age >= mx::array(0);
    masks_.emplace(piece, config_.window == 0
                              ? past
                              : mx::logical_and(past, age < mx::array(static_cast<int>(config_.window))));
  }
  return masks_.at(piece);
}

mx::array StepAttention::fused(const Heads& heads, const std::optional<mx::array>& sinks,
                               const Piece& piece) {
  const bool is_causal = is_plainly_causal(piece);
  return call_fused<mx::array>(heads.queries, heads.keys, heads.values, config_.scale,
                               !is_causal        ? "array"
                               : piece.count > 1 ? "causal"
                                                 : "",
                               is_causal ? std::nullopt : std::optional(mask(piece)), sinks);
}

mx::array StepAttention::scores(const mx::array& queries, const mx::array& keys, const Piece& piece,
                                bool masks) {
  const mx::Dtype type = queries.dtype();
  const mx::array grouped = mx::unflatten(queries * mx::array(config_.scale, type), 1, {keys.shape(1), -1});
  const mx::array all = mx::matmul(grouped, mx::expand_dims(mx::swapaxes(keys, -1, -2), 2));
  return masks ? mx::where(mask(piece), all, mx::array(-std::numeric_limits<float>::infinity(), type)) : all;
}

mx::array StepAttention::by_scores(const Heads& heads, const std::optional<mx::array>& sinks,
                                   const Piece& piece) {
  mx::array all = scores(heads.queries, heads.keys, piece, piece.count > 1 || !is_plainly_causal(piece));
  if (sinks) {
    mx::Shape column = all.shape();
    column.back() = 1;
    all = mx::concatenate({all, mx::broadcast_to(mx::reshape(*sinks, {column[1], -1, 1, 1}), column)}, -1);
  }
  const mx::array weights = range_of(mx::softmax(all, -1, true), -1, 0, piece.end - piece.begin);
  return mx::flatten(mx::matmul(weights, mx::expand_dims(heads.values, 2)), 1, 2);
}

// A running softmax over blocks of keys. One token's scores are so few that it takes them all at once.
mx::array StepAttention::by_blocks(const Heads& heads, const std::optional<mx::array>& sinks,
                                   const Piece& piece) {
  if (shape_.tokens == 1) return by_scores(heads, sinks, piece);
  mx::array queries = heads.queries;
  // Finite, so that a block in which a token sees nothing gives zeros and not NaN.
  mx::array largest = sinks ? mx::astype(mx::reshape(*sinks, {heads.keys.shape(1), -1, 1, 1}), mx::float32)
                            : mx::array(-1e30F);
  mx::array total(sinks ? 1.0F : 0.0F);
  mx::array sums(0.0F);
  for (size_t begin = piece.begin; begin < piece.end; begin += kBlockKeys) {
    const Piece block{piece.first, piece.count, begin, std::min(piece.end, begin + kBlockKeys)};
    const auto part_of = [&](const mx::array& side) {
      return range_of(side, 2, begin - piece.begin, block.end - piece.begin);
    };
    if (begin > piece.begin) queries = mx::depends({queries}, {sums}).front();
    const mx::array own = mx::astype(scores(queries, part_of(heads.keys), block, true), mx::float32);
    const mx::array raised = mx::maximum(largest, mx::max(own, -1, true));
    const mx::array fade = mx::exp(std::exchange(largest, raised) - raised);
    // Scaled so that a block's sum cannot overflow 16 bits.
    const mx::array weights = mx::exp(own - raised);
    const mx::array scaled = mx::astype(weights / mx::array(float{kBlockKeys}), queries.dtype());
    total = total * fade + mx::sum(weights, -1, true);
    sums =
        sums * fade + mx::astype(mx::matmul(scaled, mx::expand_dims(part_of(heads.values), 2)), mx::float32);
  }
  return mx::flatten(mx::astype(sums * mx::array(float{kBlockKeys}) / total, queries.dtype()), 1, 2);
}

}  // namespace nightbench::apple
