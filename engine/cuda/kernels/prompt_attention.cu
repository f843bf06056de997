// A prompt's attention on tensor cores, with a running softmax. Queries and the softmax's weights are rounded
// to the cache's 16 bits, and all sums are fp32.

#include "engine/cuda/kernels/attention.cuh"
#include "engine/cuda/kernels/tensor_cores.cuh"

namespace nightbench::cuda {
namespace {

// A warp has 16 rows, and a lane two of them. Heads are padded with zeros to `Width`.
template <Format F, int Width>
class PromptTile : TilePlace {
 public:
  static constexpr int kRows = 16;
  // The widest heads then take 64 KiB, which every GPU has.
  static constexpr int kKeys = Width > 128 ? 32 : 64;
  static constexpr int kChunks = Width / 8;

  __device__ explicit PromptTile(const Attention& attention) : TilePlace(attention, kRows, kKeys) {}

  // The values arrive while the scores are computed, and the next keys while the values are added.
  __device__ void run(Phase phase) {
    const bool has_rows = first_row_ < rows_;
    const bool computes_scores = phase != Phase::read_scores;
    const bool adds_values = phase != Phase::write_scores;
    if (computes_scores) start_loading(keys(), a_.cache.keys, begin_);
    if (computes_scores && has_rows) load_queries();
    for (int first = begin_; first < end_; first += kKeys) {
      finish_copies();
      __syncthreads();
      if (adds_values) start_loading(values(), a_.cache.values, first);
      Scores scores = {};
      if (computes_scores && has_rows) score(scores);
      finish_copies();
      __syncthreads();
      if (computes_scores) start_loading(keys(), a_.cache.keys, first + kKeys);
      if (phase != Phase::fused) exchange_scores(scores, first, phase);
      if (adds_values && has_rows) {
        mask(scores, first);
        weigh(scores);
        add_values(scores);
      }
    }
    if (adds_values && has_rows) write_sums();
  }

 private:
  // Scores are times this, so that a weight is a power of two, which is one instruction.
  static constexpr float kLog2OfE = 1.4426950408889634F;
  using Scores = float[kKeys / 8][4];

  __device__ static SharedTile<kChunks> keys() { return {shared_chunks}; }
  __device__ static SharedTile<kChunks> values() { return {shared_chunks + kKeys * kChunks}; }
  __device__ static SharedTile<kChunks> queries() {
    return {shared_chunks + (2 * kKeys + warp_index() * kRows) * kChunks};
  }
  // Of this lane's sum `i` in the piece `piece` of 8 columns.
  __device__ int row_at(int i) const { return first_row_ + quad_index() + i / 2 * 8; }
  __device__ static int column_at(int piece, int i) { return 8 * piece + 2 * index_in_quad() + i % 2; }

  __device__ void load_queries() const {
#pragma unroll 4
    for (int r = 0; r < kRows; ++r) {
      const float* query = head_in(a_.qkv, min(first_row_ + r, rows_ - 1));
      const auto scaled = [&](int i) {
        return i < a_.cache.head_size ? __ldg(query + i) * (a_.scale * kLog2OfE) : 0;
      };
#pragma unroll
      for (int start = 0; start < Width / 2; start += kLanes) {
        const int pair = start + lane_index();
        reinterpret_cast<unsigned*>(queries().at(r, pair / 4))[pair % 4] =
            narrow_pair<F>(scaled(2 * pair), scaled(2 * pair + 1));
      }
    }
  }

  __device__ void start_loading(SharedTile<kChunks> tile, char* side, int first) const {
    if (first >= end_) return;
    const uint4* cached = cached_head<F>(a_.cache, side, head_, first);
    const int stored = a_.cache.head_stride / 8;
    const int chunk = thread_index() % kChunks;
    const int present = chunk < stored ? end_ - first : 0;
#pragma unroll
    for (int start = 0; start < kKeys; start += kTileThreads / kChunks) {
      const int key = start + thread_index() / kChunks;
      const bool exists = key < present;
      start_copy(tile.from(start / 8 * 8).at(start % 8 + thread_index() / kChunks, chunk),
                 cached + (exists ? key * stored + chunk : 0), exists);
    }
  }

  __device__ static void score(Scores& scores) {
#pragma unroll
    for (int chunk = 0; chunk < kChunks; chunk += 2) {
      unsigned a[4];
      queries().load_a(a, 0, chunk);
#pragma unroll
      for (int piece = 0; piece < kKeys / 8; piece += 2) {
        unsigned b[4];
        keys().load_b_from_rows(b, 8 * piece, chunk);
        add_product<F>(scores[piece], a, b[0], b[1]);
        add_product<F>(scores[piece + 1], a, b[2], b[3]);
      }
    }
  }

  __device__ void exchange_scores(Scores& scores, int first, Phase phase) const {
#pragma unroll
    for (int piece = 0; piece < kKeys / 8; ++piece) {
#pragma unroll
      for (int i = 0; i < 4; ++i)
        exchange_score(scores[piece][i], row_at(i), first + column_at(piece, i), phase);
    }
  }

  __device__ void mask(Scores& scores, int first) const {
    if (is_seen(first + kKeys - 1, positions_[0]) && is_seen(first, positions_[1])) return;
#pragma unroll
    for (int piece = 0; piece < kKeys / 8; ++piece) {
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        if (!is_seen(first + column_at(piece, i), positions_[i / 2])) scores[piece][i] = -INFINITY;
      }
    }
  }

  // One step of a running softmax, which turns the scores into weights.
  __device__ void weigh(Scores& scores) {
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      float largest = largest_[r];
#pragma unroll
      for (const auto& piece : scores) largest = fmaxf(largest, fmaxf(piece[2 * r], piece[2 * r + 1]));
      largest = fmaxf(largest, __shfl_xor_sync(kAllLanes, largest, 1));
      largest = fmaxf(largest, __shfl_xor_sync(kAllLanes, largest, 2));
      const float fade = exp2f(largest_[r] - largest);
      largest_[r] = largest;
      totals_[r] *= fade;
#pragma unroll
      for (int i = 2 * r; i < 2 * r + 2; ++i) {
#pragma unroll
        for (auto& piece : scores) totals_[r] += piece[i] = exp2f(piece[i] - largest);
#pragma unroll
        for (auto& piece : sums_) piece[i] *= fade;
      }
    }
  }

  // Two pieces of sums lie in the lanes just as one A must.
  __device__ void add_values(const Scores& weights) {
#pragma unroll
    for (int piece = 0; piece < kKeys / 8; piece += 2) {
      unsigned a[4];
#pragma unroll
      for (int i = 0; i < 4; ++i)
        a[i] = narrow_pair<F>(weights[piece + i / 2][i % 2 * 2], weights[piece + i / 2][i % 2 * 2 + 1]);
#pragma unroll
      for (int chunk = 0; chunk < kChunks; chunk += 2) {
        unsigned b[4];
        values().load_b_from_columns(b, 8 * piece, chunk);
        add_product<F>(sums_[chunk], a, b[0], b[1]);
        add_product<F>(sums_[chunk + 1], a, b[2], b[3]);
      }
    }
  }

  __device__ void write_sums() const {
#pragma unroll
    for (int r = 0; r < 2; ++r) {
      float total = totals_[r] + __shfl_xor_sync(kAllLanes, totals_[r], 1);
      total += __shfl_xor_sync(kAllLanes, total, 2);
      const int row = row_at(2 * r);
      if (row >= rows_) continue;
      const float scale = 1 / (total + sink_weight(a_, query_head(row), largest_[r] / kLog2OfE));
      float* out = head_in(a_.out, row);
#pragma unroll
      for (int piece = 0; piece < kChunks; ++piece) {
#pragma unroll
        for (int i = 2 * r; i < 2 * r + 2; ++i) {
          if (column_at(piece, i) < a_.cache.head_size) out[column_at(piece, i)] = sums_[piece][i] * scale;
        }
      }
    }
  }

  int positions_[2] = {position(row_at(0)), position(row_at(2))};
  float largest_[2] = {kLowestScore, kLowestScore};
  float totals_[2] = {};  // of this lane's keys
  float sums_[kChunks][4] = {};
};

template <Format F, int Width>
__global__ void __launch_bounds__(kTileThreads, 1)
    attend_prompt_kernel(const Attention attention, const Phase phase) {
  PromptTile<F, Width>(attention).run(phase);
}

template <int Width>
cudaError_t attend_prompt(const Queue& queue, Format format, const Attention& attention) {
  using Sizes = PromptTile<Format::f16, Width>;
  return launch_phases(queue,
                       {blocks(count_tiles(attention, Sizes::kRows)), kTileThreads,
                        (kTileWarps * Sizes::kRows + 2 * Sizes::kKeys) * Sizes::kChunks},
                       format == Format::bf16 ? attend_prompt_kernel<Format::bf16, Width>
                                              : attend_prompt_kernel<Format::f16, Width>,
                       attention);
}

}  // namespace

cudaError_t attend_on_tensor_cores(const Queue& queue, Format format, const Attention& attention) {
  const int size = attention.cache.head_size;
  return size <= 64    ? attend_prompt<64>(queue, format, attention)
         : size <= 128 ? attend_prompt<128>(queue, format, attention)
                       : attend_prompt<kLargestTensorHead>(queue, format, attention);
}

}  // namespace nightbench::cuda
