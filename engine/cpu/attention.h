#pragma once

#include <utility>

#include "engine/cpu/kv_cache.h"

namespace nightbench {

// One layer's attention in one step.
struct AttentionCall {
  Rows qkv;
  Rows out;
  size_t cache = 0;
  const float* sinks = nullptr;
  StepShape shape;   // as Settings::shape_for() gives it
  size_t spans = 1;  // how many parts each tile's keys are cut into
};

// The gains that heads are normalized with. Each may be null.
struct HeadNorms {
  const float* query = nullptr;
  const float* key = nullptr;
  const float* value = nullptr;
  float epsilon = 0;
};

// The layers of one kind of attention, with their caches. The scratch memory sets the three kernels apart:
//   flash          each thread holds scores for a tile of queries and a block of keys, with a running softmax
//   mem_efficient  each thread holds scores for a tile of queries and every key
//   math           scores for every query and every key, made in one pass and used in two more
// A tile is a few tokens of one sequence, with all the query heads that share one key head. When decoding
// leaves too few tiles to share out evenly, flash cuts their keys into spans, and a second pass merges those.
class Attention {
 public:
  Attention(const AttentionConfig& config, const Settings& settings, const Kernels& kernels);
  static double bytes_needed(const AttentionConfig& config, const Settings& settings);

  // Replaces the scratch with what these settings need.
  void fit(const Settings& settings);

  // Does a CacheWrite for one key head of one row, and for the query heads that share it.
  void write(const AttentionCall& call, const HeadNorms& norms, bool has_only_queries, size_t filled,
             size_t row, size_t head);

  size_t spans(const StepShape& shape) const;
  // Every item must finish a pass before any starts the next.
  size_t passes(const AttentionCall& call) const;
  // Counts a pass's items, the units of work for threads. An item is a tile, or one span of a tile.
  size_t items(const AttentionCall& call, size_t pass) const;
  // `filled` is the position of the step's first token.
  void run(const AttentionCall& call, size_t filled, size_t pass, size_t item, size_t thread) const;

 private:
  struct Layout {
    Layout(const AttentionConfig& config, const Settings& settings);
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
  void prepare_head(float* head, const float* gains, float epsilon, size_t position) const;
  Tile locate(const AttentionCall& call, size_t filled, size_t tile, size_t thread) const;
  void load_queries(const AttentionCall& call, const Tile& tile) const;
  void score(const Tile& tile, size_t first, size_t count) const;
  void mix(const Tile& tile, size_t first, size_t count, bool accumulate) const;
  float sink(const Tile& tile, size_t row, float largest) const;
  void softmax(const Tile& tile, size_t count) const;
  void stream(const Tile& tile, size_t first, size_t end, size_t block) const;
  std::pair<size_t, size_t> keys_of(const AttentionCall& call, const Tile& tile) const;
  Tile with_sums_of_span(Tile tile, size_t span) const;
  void stream_span(const AttentionCall& call, size_t filled, size_t span, size_t thread) const;
  void merge_spans(const AttentionCall& call, const Tile& tile, size_t first_span) const;
  void write_output(const AttentionCall& call, const Tile& tile) const;

  const AttentionConfig& config_;
  const Kernels& kernels_;
  AttentionKernel kernel_;
  size_t threads_;
  size_t slots_;
  KvCache caches_;
  KvCache prompt_;            // for a prompt that is longer than the slots
  std::vector<float> turns_;  // RoPE's table: [capacity][cosines | sines]
  Layout layout_;
  Block scratch_;  // [threads][queries | outputs | largest | sums]
  Block scores_;
  Block spans_;  // [tiles, spans][outputs | largest | sums]
};

}  // namespace nightbench
