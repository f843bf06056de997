#pragma once

#include "engine/apple/mlx_weights.h"

namespace nightbench::apple {

// The size of a head in the cache. Metal has fused attention only for sizes 64 and 128; for any other, MLX
// silently builds the whole score matrix. So `flash` pads heads with zeros. Throws `unsupported` past 128.
size_t cached_head_size(const ModelConfig& config, const Settings& settings);

// The attention of one step, whose layers share their masks.
class StepAttention {
 public:
  // `filled` is a scalar: the positions in the cache before the step.
  StepAttention(const ModelConfig& config, const Settings& settings, const StepShape& shape, mx::array filled)
      : config_(config), settings_(settings), shape_(shape), filled_(std::move(filled)) {}

  // All are [batch, heads, positions, cached head size]; the keys and values are the whole cache.
  mx::array attend(const mx::array& queries, const mx::array& keys, const mx::array& values, size_t window);

 private:
  // Some of the step's tokens, and the positions that they run over.
  struct Piece {
    size_t first, count, begin, end, window;
    auto operator<=>(const Piece&) const = default;
  };

  size_t tokens_at_once() const;
  Piece piece(size_t first, size_t count, size_t window) const;
  // Whether the piece needs only a causal mask, with its last token at the last attended position.
  bool is_plainly_causal(const Piece& piece) const;
  const mx::array& mask(const Piece& piece);
  mx::array fused(const mx::array& queries, const mx::array& keys, const mx::array& values,
                  const Piece& piece);
  mx::array by_scores(const mx::array& queries, const mx::array& keys, const mx::array& values,
                      const Piece& piece);
  float scale() const { return 1 / std::sqrt(static_cast<float>(config_.head_size)); }

  const ModelConfig& config_;
  const Settings& settings_;
  StepShape shape_;
  mx::array filled_;
  std::map<Piece, mx::array> masks_;
};

}  // namespace nightbench::apple
