#pragma once

// What the kernels of attention share.

#include "engine/cuda/kernels/formats.cuh"

namespace nightbench::cuda {

inline constexpr int kTileWarps = 4;
inline constexpr int kTileThreads = kTileWarps * kLanes;
// Finite, so that a softmax that has met only masked keys has no infinity to subtract from itself.
inline constexpr float kLowestScore = -1e30F;

enum class Phase { fused, write_scores, read_scores };

template <Format F>
__device__ inline uint4* cached_head(const Cache& cache, char* side, int head, int position) {
  return reinterpret_cast<uint4*>(side) +
         (static_cast<size_t>(head) * cache.capacity + position) * (cache.head_stride / values_a_chunk(F));
}

// What a head's sink adds to the sum of its softmax.
__device__ inline float sink_weight(const Attention& attention, int head, float largest) {
  return attention.sinks != nullptr ? expf(attention.sinks[head] - largest) : 0;
}

// A block's queries and keys. Its rows are the queries that share a head of the cache, token by token. The
// grid's x is the tile of rows, and y the split of the keys.
class TilePlace {
 protected:
  __device__ TilePlace(const Attention& attention, int rows_a_warp, int keys_at_once)
      : a_(attention), group_(a_.cache.heads / a_.cache.kv_heads), rows_(a_.tokens * group_) {
    const int tiles = divide_up(rows_, kTileWarps * rows_a_warp);
    head_ = block_index() / tiles;
    // The last tokens have the most keys, so they start first.
    const int first = (tiles - 1 - block_index() % tiles) * kTileWarps * rows_a_warp;
    first_row_ = first + warp_index() * rows_a_warp;
    // In a cache that has come round every slot is within the window, and their order does not matter.
    filled_ = min(a_.progress.filled[head_ / a_.cache.kv_heads], a_.cache.capacity - 1);

    const int begin = a_.skips_behind_window ? max(0, position(first) + 1 - a_.window) : 0;
    const int later_tokens = a_.progress.added - 1 - token(min(first + kTileWarps * rows_a_warp, rows_) - 1);
    const int end = a_.attended - (a_.skips_future ? later_tokens : 0);
    const int share = divide_up(end - begin, static_cast<int>(gridDim.y) * keys_at_once) * keys_at_once;
    begin_ = begin + static_cast<int>(blockIdx.y) * share;
    end_ = min(end, begin_ + share);
  }

  __device__ int token(int row) const { return a_.first_token + row / group_; }
  __device__ int position(int row) const { return filled_ + token(row); }
  __device__ bool is_seen(int key, int from) const {
    return key < end_ && key <= from && (a_.window == 0 || from - key < a_.window);
  }
  __device__ int query_head(int row) const { return head_ % a_.cache.kv_heads * group_ + row % group_; }
  __device__ float* head_in(const Rows& buffer, int row) const {
    return row_of(buffer, head_ / a_.cache.kv_heads * a_.progress.added + token(row)) +
           query_head(row) * a_.cache.head_size;
  }

  // Writes the score to memory, or reads it back.
  __device__ void exchange_score(float& score, int row, int key, Phase phase) const {
    if (row >= rows_ || key >= end_) return;
    float& stored = a_.scores[(static_cast<size_t>(head_) * rows_ + row) * a_.attended + key];
    if (phase == Phase::write_scores) {
      stored = score;
    } else {
      score = stored;
    }
  }

  const Attention& a_;
  int group_;  // query heads for each of the cache
  int rows_;
  int head_;       // of the cache, counted through all sequences
  int first_row_;  // of this warp
  int filled_;
  int begin_, end_;  // of the keys
};

inline int count_tiles(const Attention& a, int rows_a_warp) {
  return a.progress.batch * a.cache.kv_heads *
         divide_up(a.tokens * a.cache.heads / a.cache.kv_heads, kTileWarps * rows_a_warp);
}

// Once, or once to write the scores and once to read them.
inline cudaError_t launch_phases(const Queue& queue, const Grid& grid, void (*kernel)(Attention, Phase),
                                 const Attention& a) {
  if (grid.shared_chunks * sizeof(uint4) > queue.shared_limit) return cudaErrorNotSupported;
  if (a.scores == nullptr) return launch(queue, grid, kernel, a, Phase::fused);
  const cudaError_t error = launch(queue, grid, kernel, a, Phase::write_scores);
  return error == cudaSuccess ? launch(queue, grid, kernel, a, Phase::read_scores) : error;
}

// prompt_attention.cu. The format is f16 or bf16.
inline constexpr int kLargestTensorHead = 256;
cudaError_t attend_on_tensor_cores(const Queue& queue, Format format, const Attention& attention);

}  // namespace nightbench::cuda
