#pragma once

#include "engine/apple/mlx_weights.h"

namespace nightbench::apple {

// The size of a head in the cache. Metal's fused attention takes only some sizes; for any other, MLX silently
// builds the whole score matrix. So `flash` pads heads of up to 128 with zeros, to 64 or 128.
size_t cached_head_size(const AttentionConfig& config, const Settings& settings);

// One kind of attention in one step, whose layers share their masks.
class StepAttention {
 public:
  // `filled` is a scalar: the positions in the cache before the step.
  StepAttention(const AttentionConfig& config, const Settings& settings, const StepShape& shape,
                const mx::array& filled);

  // Each is [batch, heads, positions, cached head size].
  struct Heads {
    mx::array queries, keys, values;
  };
  // `sinks` is [heads].
  mx::array attend(const Heads& whole, const std::optional<mx::array>& sinks);

 private:
  // Some of the step's tokens, and the positions that they run over.
  struct Piece {
    size_t first, count, begin, end;
    auto operator<=>(const Piece&) const = default;
  };

  bool is_fused() const;
  size_t tokens_at_once() const;
  Piece piece(size_t first, size_t count) const;
  // Whether the piece needs only a causal mask, with its last token at the last attended position.
  bool is_plainly_causal(const Piece& piece) const;
  const mx::array& mask(const Piece& piece);
  // [batch, key heads, group, tokens, positions], with what may not be seen at minus infinity.
  mx::array scores(const mx::array& queries, const mx::array& keys, const Piece& piece, bool masks);
  mx::array fused(const Heads& heads, const std::optional<mx::array>& sinks, const Piece& piece);
  mx::array by_scores(const Heads& heads, const std::optional<mx::array>& sinks, const Piece& piece);
  mx::array by_blocks(const Heads& heads, const std::optional<mx::array>& sinks, const Piece& piece);

  const AttentionConfig& config_;
  const Settings& settings_;
  StepShape shape_;
  mx::array filled_;
  std::map<Piece, mx::array> masks_;
};

}  // namespace nightbench::apple
