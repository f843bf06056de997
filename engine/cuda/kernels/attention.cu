#include <algorithm>

#include "engine/cuda/kernels/attention.cuh"

namespace nightbench::cuda {
namespace {

constexpr int kTileKeys = kLanes;
constexpr int kPromptRowsAWarp = 8;
constexpr int kLargestPromptHead = 128;  // past this, that many rows' sums would not fit in registers

// A warp takes one head of one token.
template <Format F>
__global__ void __launch_bounds__(kTileThreads) append_kernel(const Append append) {
  const Cache& cache = append.cache;
  const int row = block_index();
  const int head = static_cast<int>(blockIdx.y) * kTileWarps + warp_index();
  if (head >= cache.heads + (append.has_only_queries ? 0 : 2 * cache.kv_heads)) return;
  const bool is_query = head < cache.heads;
  const bool is_value = head >= cache.heads + cache.kv_heads;
  const int sequence = row / append.progress.added;
  const int position = append.progress.filled[sequence] + row % append.progress.added;
  const bool is_kept = row % append.progress.added + cache.capacity >= append.progress.added;
  float* values = row_of(append.qkv, row) +
                  (is_value && append.values_are_keys ? head - cache.kv_heads : head) * cache.head_size;

  const float* scale =
      is_value ? append.value_norm.scale : (is_query ? append.query_norm.scale : append.key_norm.scale);
  float gain = 1;
  if (scale != nullptr) {
    float squares = 0;
    for (int i = lane_index(); i < cache.head_size; i += kLanes) squares += values[i] * values[i];
    gain = 1 / sqrtf(warp_sum(squares) / static_cast<float>(cache.head_size) + append.key_norm.epsilon);
  }
  const auto load = [&](int i) { return scale != nullptr ? values[i] * gain * scale[i] : values[i]; };
  const auto store = [&](int i, float value) {
    if (is_query) {
      values[i] = value;
      return;
    }
    const int own = sequence * cache.kv_heads + (head - cache.heads) % cache.kv_heads;
    const Cache& prompt = append.prompt;
    if (is_kept)
      store_one<F>(
          cached_head<F>(cache, is_value ? cache.values : cache.keys, own, position % cache.capacity), i,
          value);
    if (prompt.keys != nullptr)
      store_one<F>(cached_head<F>(prompt, is_value ? prompt.values : prompt.keys, own, position), i, value);
  };
  const int half = is_value ? 0 : append.pairs;
  // No lane may write a query before all have read theirs for the norm, which warp_sum() has seen to.
  for (int i = 2 * half + lane_index(); i < cache.head_size; i += kLanes) store(i, load(i));
  for (int i = lane_index(); i < half; i += kLanes) {
    const float2 turn =
        __ldg(reinterpret_cast<const float2*>(append.rotations) + static_cast<size_t>(position) * half + i);
    const float x = load(i);
    const float y = load(half + i);
    store(i, x * turn.x - y * turn.y);
    store(half + i, y * turn.x + x * turn.y);
  }
}

// Odd, so that lanes that read a key each meet different banks.
__host__ __device__ constexpr int key_pitch(Format format, int head_stride) {
  return (head_stride / values_a_chunk(format)) | 1;
}

// The values of the widest heads would not fit in shared memory beside the keys, and are read where they lie.
__host__ __device__ constexpr bool stages_values(Format format, int head_stride) {
  return head_stride / values_a_chunk(format) < 56;
}

__host__ __device__ constexpr int tile_chunks(Format format, int head_stride, int rows_a_warp) {
  return (stages_values(format, head_stride) ? 2 : 1) * kTileKeys * key_pitch(format, head_stride) +
         kTileWarps * rows_a_warp * (head_stride + kTileKeys) / 4;
}

// One block's work, without tensor cores. Each warp has R rows. It goes through its split of the keys 32 at a
// time: for scores a lane takes a key, and for the weighted sum a pair of dimensions in each 64.
template <Format F, int R>
class Tile : TilePlace {
 public:
  __device__ explicit Tile(const Attention& attention)
      : TilePlace(attention, R, kTileKeys), pitch_(key_pitch(F, a_.cache.head_stride)) {
#pragma unroll
    for (float& largest : largest_) largest = kLowestScore;
  }

  __device__ void run(Phase phase) {
    const bool has_rows = first_row_ < rows_;
    if (phase != Phase::read_scores) load_queries();
    for (int first = begin_; first < end_; first += kTileKeys) {
      load_keys_and_values(first, phase);
      __syncthreads();
      if (has_rows) {
        float scores[R] = {};
        if (phase != Phase::read_scores) score(scores);
        if (phase != Phase::fused) exchange_scores(scores, first + lane_index(), phase);
        if (phase != Phase::write_scores) {
          weigh(scores, first + lane_index());
          __syncwarp();
          add_values(first);
        }
      }
      __syncthreads();
    }
    if (has_rows && phase != Phase::write_scores) write_sums();
  }

 private:
  static constexpr int kPairs = (R == 1 ? kLargestHead : kLargestPromptHead) / 2 / kLanes;
  static constexpr int kPerChunk = values_a_chunk(F);

  // Shared memory: keys, values, and for each row its query and its weights.
  __device__ bool has_values() const { return R > 1 || stages_values(F, a_.cache.head_stride); }
  __device__ uint4* keys() const { return shared_chunks; }
  __device__ uint4* values() const { return shared_chunks + kTileKeys * pitch_; }
  __device__ float* query(int r) const {
    return reinterpret_cast<float*>(values() + (has_values() ? kTileKeys * pitch_ : 0)) +
           (warp_index() * R + r) * (a_.cache.head_stride + kTileKeys);
  }
  __device__ float* weights(int r) const { return query(r) + a_.cache.head_stride; }

  __device__ void load_queries() const {
    for (int r = 0; r < R; ++r) {
      for (int i = lane_index(); i < a_.cache.head_stride; i += kLanes) {
        const bool exists = first_row_ + r < rows_ && i < a_.cache.head_size;
        query(r)[i] = exists ? head_in(a_.qkv, first_row_ + r)[i] * a_.scale : 0;
      }
    }
  }

  __device__ void load_keys_and_values(int first, Phase phase) const {
    constexpr int kAhead = 4;
    const int chunks = a_.cache.head_stride / kPerChunk;
    const int present = min(kTileKeys, end_ - first) * chunks;
    const uint4* all_keys = cached_head<F>(a_.cache, a_.cache.keys, head_, first);
    const uint4* all_values = cached_head<F>(a_.cache, a_.cache.values, head_, first);
    for (int start = thread_index(); start < kTileKeys * chunks; start += kAhead * kTileThreads) {
      uint4 key[kAhead] = {};
      uint4 value[kAhead] = {};
#pragma unroll
      for (int i = 0; i < kAhead; ++i) {
        const int at = start + i * kTileThreads;
        if (at < present && phase != Phase::read_scores) key[i] = __ldg(all_keys + at);
        if (at < present && phase != Phase::write_scores && has_values()) value[i] = __ldg(all_values + at);
      }
#pragma unroll
      for (int i = 0; i < kAhead; ++i) {
        const int at = start + i * kTileThreads;
        if (at >= kTileKeys * chunks) continue;
        keys()[at / chunks * pitch_ + at % chunks] = key[i];
        if (has_values()) values()[at / chunks * pitch_ + at % chunks] = value[i];
      }
    }
  }

  __device__ void score(float (&scores)[R]) const {
    for (int chunk = 0; chunk < a_.cache.head_stride / kPerChunk; ++chunk) {
      float key[kPerChunk];
      widen_chunk<F>(keys()[lane_index() * pitch_ + chunk], key);
#pragma unroll
      for (int r = 0; r < R; ++r) {
#pragma unroll
        for (int i = 0; i < kPerChunk; i += 4) {
          const float4 q = *reinterpret_cast<const float4*>(query(r) + chunk * kPerChunk + i);
          scores[r] = fmaf(q.w, key[i + 3],
                           fmaf(q.z, key[i + 2], fmaf(q.y, key[i + 1], fmaf(q.x, key[i], scores[r]))));
        }
      }
    }
  }

  __device__ void exchange_scores(float (&scores)[R], int key, Phase phase) const {
#pragma unroll
    for (int r = 0; r < R; ++r) exchange_score(scores[r], first_row_ + r, key, phase);
  }

  // One step of a running softmax.
  __device__ void weigh(const float (&scores)[R], int key) {
#pragma unroll
    for (int r = 0; r < R; ++r) {
      const bool seen = is_seen(key, position(first_row_ + r));
      const float largest = fmaxf(largest_[r], warp_max(seen ? scores[r] : kLowestScore));
      const float fade = expf(largest_[r] - largest);
      const float weight = seen ? expf(scores[r] - largest) : 0;
      largest_[r] = largest;
      totals_[r] = totals_[r] * fade + weight;
      weights(r)[lane_index()] = weight;
#pragma unroll
      for (float2& sum : sums_[r]) sum = {sum.x * fade, sum.y * fade};
    }
  }

  __device__ void add_values(int first) {
#pragma unroll
    for (int p = 0; p < kPairs; ++p) {
      const int pair = p * kLanes + lane_index();
      if (2 * pair >= a_.cache.head_stride) continue;
      for (int key = 0; key < kTileKeys; key += 4) {
        float2 v[4];
#pragma unroll
        for (int i = 0; i < 4; ++i) {
          v[i] = has_values() ? load_pair<F>(values() + (key + i) * pitch_, pair)
                              : load_pair<F>(cached_head<F>(a_.cache, a_.cache.values, head_,
                                                            min(first + key + i, end_ - 1)),
                                             pair);
        }
#pragma unroll
        for (int r = 0; r < R; ++r) {
          const float4 w = *reinterpret_cast<const float4*>(weights(r) + key);
          float2& sum = sums_[r][p];
          sum.x = fmaf(w.w, v[3].x, fmaf(w.z, v[2].x, fmaf(w.y, v[1].x, fmaf(w.x, v[0].x, sum.x))));
          sum.y = fmaf(w.w, v[3].y, fmaf(w.z, v[2].y, fmaf(w.y, v[1].y, fmaf(w.x, v[0].y, sum.y))));
        }
      }
    }
  }

  // A split leaves its sums undivided, with its largest score and total weight after them.
  __device__ void write_sums() const {
    const bool split = gridDim.y > 1;
#pragma unroll
    for (int r = 0; r < R; ++r) {
      const int row = first_row_ + r;
      if (row >= rows_) continue;
      const float total = warp_sum(totals_[r]);
      const float scale = split ? 1 : 1 / (total + sink_weight(a_, query_head(row), largest_[r]));
      float* out =
          split ? a_.partials + (static_cast<size_t>(head_ * group_ + row) * kMostSplits + blockIdx.y) *
                                    (a_.cache.head_stride + 2)
                : head_in(a_.out, row);
#pragma unroll
      for (int p = 0; p < kPairs; ++p) {
        const int i = 2 * (p * kLanes + lane_index());
        if (i < a_.cache.head_size) out[i] = sums_[r][p].x * scale;
        if (i + 1 < a_.cache.head_size) out[i + 1] = sums_[r][p].y * scale;
      }
      if (split && lane_index() < 2)
        out[a_.cache.head_stride + lane_index()] = lane_index() == 0 ? largest_[r] : total;
    }
  }

  int pitch_;
  float largest_[R];
  float totals_[R] = {};  // of this lane's keys
  float2 sums_[R][kPairs] = {};
};

template <Format F, int R>
__global__ void __launch_bounds__(kTileThreads, 1)
    attend_kernel(const Attention attention, const Phase phase) {
  Tile<F, R>(attention).run(phase);
}

// A block takes one head of one sequence.
__global__ void __launch_bounds__(kTileThreads)
    merge_splits_kernel(const Attention attention, const int splits) {
  const Cache& cache = attention.cache;
  const int pitch = cache.head_stride + 2;
  const float* partials = attention.partials + size_t{blockIdx.x} * kMostSplits * pitch;
  float largest = kLowestScore;
  for (int split = lane_index(); split < splits; split += kLanes)
    largest = fmaxf(largest, partials[split * pitch + cache.head_stride]);
  largest = warp_max(largest);
  for (int i = thread_index(); i < cache.head_size; i += kTileThreads) {
    float sum = 0;
    float total = 0;
#pragma unroll 8
    for (int split = 0; split < splits; ++split) {
      const float* partial = partials + split * pitch;
      const float fade = expf(partial[cache.head_stride] - largest);
      sum += fade * partial[i];
      total += fade * partial[cache.head_stride + 1];
    }
    row_of(attention.out, block_index() / cache.heads)[block_index() % cache.heads * cache.head_size + i] =
        sum / (total + sink_weight(attention, block_index() % cache.heads, largest));
  }
}

template <Format F, int R>
cudaError_t attend_in_tiles(const Queue& queue, const Attention& a) {
  constexpr int kBlocksToFillAProcessor = 8;
  const Cache& cache = a.cache;
  const int tiles = count_tiles(a, R);
  // A split of fewer than two tiles of keys would not pay for the merge.
  const int splits = a.progress.added > 1
                         ? 1
                         : std::min({divide_up(kBlocksToFillAProcessor * queue.processors, tiles),
                                     divide_up(a.attended, 2 * kTileKeys), kMostSplits});
  const Grid grid{blocks(tiles, splits), kTileThreads,
                  static_cast<size_t>(tile_chunks(F, cache.head_stride, R))};
  cudaError_t error = launch_phases(queue, grid, attend_kernel<F, R>, a);
  if (error == cudaSuccess && splits > 1)
    error =
        launch(queue, {blocks(a.progress.batch * cache.heads), kTileThreads}, merge_splits_kernel, a, splits);
  return error;
}

}  // namespace

cudaError_t append_to_cache(const Queue& queue, Format format, const Append& append) {
  const Grid grid{
      blocks(append.qkv.count, divide_up(append.cache.heads + 2 * append.cache.kv_heads, kTileWarps)),
      kTileThreads};
  return with_format(format,
                     [&](auto f) { return launch(queue, grid, append_kernel<float_format(f())>, append); });
}

cudaError_t attend(const Queue& queue, Format format, const Attention& attention) {
  // Tensor cores have no fp32.
  if (attention.progress.added > 1 && format != Format::f32 &&
      attention.cache.head_size <= kLargestTensorHead)
    return attend_on_tensor_cores(queue, format, attention);
  if (attention.progress.added > 1 && attention.cache.head_size <= kLargestPromptHead)
    return attend_in_tiles<Format::f32, kPromptRowsAWarp>(queue, attention);
  return with_format(format, [&](auto f) { return attend_in_tiles<float_format(f()), 1>(queue, attention); });
}

}  // namespace nightbench::cuda
