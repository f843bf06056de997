#pragma once

#include <utility>

#include "engine/cpu/kv_cache.h"

namespace nightbench {

// One layer's attention in one step.
struct AttentionCall {
  Rows qkv;
  Rows out;
  size_t layer = 0;
  StepShape shape;
  size_t spans = 1;  // how many parts each tile's keys are cut into
};

// The three attention kernels, and the scratch memory that sets them apart:
//   flash          each thread holds scores for a tile of queries and a block of keys, with a running softmax
//   mem_efficient  each thread holds scores for a tile of queries and every key
//   math           scores for every query and every key, made in one pass and used in two more
// A tile is a few tokens of one sequence, with all the query heads that share one key head. When decoding
// leaves too few tiles to share out evenly, flash cuts their keys into spans, and a second pass merges those.
class Attention {
 public:
  Attention(const ModelConfig& config, const Settings& settings, const Kernels& kernels,
            const KvCache& cache);
  static double bytes_needed(const ModelConfig& config, const Settings& settings);

  // Replaces the scratch with what these settings need.
  void fit(const Settings& settings);

  size_t spans(const StepShape& shape, size_t layer) const;
  // Every item must finish a pass before any starts the next.
  size_t passes(const AttentionCall& call) const;
  // Counts a pass's items, the units of work for threads. An item is a tile, or one span of a tile.
  size_t items(const AttentionCall& call, size_t pass) const;
  // `filled` is the position of the step's first token.
  void run(const AttentionCall& call, size_t filled, size_t pass, size_t item, size_t thread) const;

 private:
  struct Layout {
    Layout(const ModelConfig& config, const Settings& settings);
    size_t group;        // query heads per key head
    size_t tile_tokens;  // at most
    size_t tile_rows;
    size_t head_stride;
    size_t thread_floats;
    double score_floats;
    size_t span_floats;
    size_t most_spans;  // of all tiles together

    size_t block_keys(const StepShape& shape) const;
    size_t score_stride(AttentionKernel kernel, const StepShape& shape) const;
  };
  struct Tile;

  size_t tiles(const StepShape& shape) const;
  Tile locate(const AttentionCall& call, size_t filled, size_t tile, size_t thread) const;
  void load_queries(const AttentionCall& call, const Tile& tile) const;
  void score(const Tile& tile, size_t first, size_t count) const;
  void mix(const Tile& tile, size_t first, size_t count, bool accumulate) const;
  void softmax(const Tile& tile, size_t count) const;
  void stream(const Tile& tile, size_t first, size_t end, size_t block) const;
  std::pair<size_t, size_t> keys_of(const AttentionCall& call, const Tile& tile) const;
  Tile with_sums_of_span(Tile tile, size_t span) const;
  void stream_span(const AttentionCall& call, size_t filled, size_t span, size_t thread) const;
  void merge_spans(const AttentionCall& call, const Tile& tile, size_t first_span) const;
  void write_output(const AttentionCall& call, const Tile& tile) const;

  const ModelConfig& config_;
  const Kernels& kernels_;
  const KvCache& cache_;
  AttentionKernel kernel_;
  bool dynamic_;
  size_t threads_;
  Layout layout_;
  Block scratch_;  // [threads][queries | outputs | largest | sums]
  Block scores_;
  Block spans_;  // [tiles, spans][outputs | largest | sums]
};

}  // namespace nightbench
