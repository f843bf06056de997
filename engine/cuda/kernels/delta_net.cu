#include "engine/cuda/kernels/formats.cuh"

namespace nightbench::cuda {
namespace {

constexpr int kPromptChunk = 16;
constexpr int kHeadThreads = 128;

// A thread takes one channel of one sequence, through all the step's tokens.
__global__ void __launch_bounds__(kThreads) convolve_kernel(const Convolution c) {
  const int channel = static_cast<int>(blockIdx.y) * kThreads + thread_index();
  const int channels = c.in.width;
  if (channel >= channels) return;
  const int tokens = c.progress.added;
  const int first = block_index() * tokens;
  const int kept = c.taps - 1;
  const bool is_fresh = c.progress.filled[block_index()] == 0;
  const size_t own = static_cast<size_t>(block_index()) * kept * channels + channel;
  // Of the kept inputs followed by this step's.
  const auto input = [&](int index) {
    if (index >= kept) return row_of(c.in, first + index - kept)[channel];
    return is_fresh ? 0 : c.earlier[own + index * channels];
  };
  for (int token = 0; token < tokens; ++token) {
    float sum = 0;
    for (int tap = 0; tap < c.taps; ++tap)
      sum = fmaf(c.weights[tap * channels + channel], input(token + tap), sum);
    row_of(c.out, first + token)[channel] = apply(c.function, sum, 1);
  }
  for (int index = 0; index < kept; ++index) c.earlier[own + index * channels] = input(tokens + index);
}

__host__ __device__ constexpr int chunk_floats(int chunk, int key_size) {
  return chunk * (2 * key_size + 2 * chunk + 4);
}

// A block takes one value head of one sequence, C tokens at a time, by the formulas of
// engine/cpu/delta_net.cpp. A thread has a column of the state. Past the last token, a chunk has keys of zero
// and no decay.
template <int C>
class DeltaHead {
 public:
  __device__ explicit DeltaHead(const Delta& delta)
      : d_(delta), head_(block_index() % d_.value_heads), sequence_(block_index() / d_.value_heads) {}

  __device__ void run() const {
    for (int done = 0; done < d_.progress.added; done += C) {
      const int row = sequence_ * d_.progress.added + done;
      const int count = min(C, d_.progress.added - done);
      load(row, count);
      __syncthreads();
      relate();
      __syncthreads();
      for (int column = thread_index(); column < d_.value_size; column += kHeadThreads)
        advance(row, count, column, done == 0 && d_.progress.filled[sequence_] == 0);
      __syncthreads();
    }
  }

 private:
  // Shared memory.
  __device__ float* key(int i) const { return reinterpret_cast<float*>(shared_chunks) + i * d_.key_size; }
  __device__ float* query(int i) const { return key(C + i); }
  __device__ float* key_overlaps(int i) const { return key(2 * C) + i * C; }  // each with its decay
  __device__ float* query_overlaps(int i) const { return key_overlaps(C + i); }
  __device__ float* log_decays() const { return key_overlaps(2 * C); }  // of each token by itself
  __device__ float* strengths() const { return log_decays() + C; }
  __device__ float* from_start() const { return log_decays() + 2 * C; }
  __device__ float* to_end() const { return log_decays() + 3 * C; }

  __device__ void load(int row, int count) const {
    const int key_head = d_.tiles_heads ? head_ % d_.key_heads : head_ / (d_.value_heads / d_.key_heads);
    for (int probe = warp_index(); probe < 2 * C; probe += kHeadThreads / kLanes) {
      const bool exists = probe % C < count;
      const float* in = row_of(d_.qkv, exists ? row + probe % C : row) +
                        ((probe < C ? d_.key_heads : 0) + key_head) * d_.key_size;
      float squares = 0;
      for (int i = lane_index(); i < d_.key_size; i += kLanes) squares += in[i] * in[i];
      const float factor =
          1 / sqrtf((warp_sum(squares) + d_.epsilon) * static_cast<float>(probe < C ? 1 : d_.key_size));
      for (int i = lane_index(); i < d_.key_size; i += kLanes) key(probe)[i] = exists ? in[i] * factor : 0;
    }
    const int i = thread_index();
    if (i >= C) return;
    const float* gates = row_of(d_.gates, i < count ? row + i : row);
    const float a = gates[d_.value_heads + head_] + d_.rate_biases[head_];
    log_decays()[i] = i < count ? d_.rates[head_] * (fmaxf(a, 0) + log1pf(expf(-fabsf(a)))) : 0;
    strengths()[i] = 1 / (1 + expf(-gates[head_]));
  }

  // Through the tokens after `after`, up to and with `last`.
  __device__ float decay(int after, int last) const {
    float sum = 0;
    for (int i = after + 1; i <= last; ++i) sum += log_decays()[i];
    return expf(sum);
  }

  __device__ void relate() const {
    for (int pair = thread_index(); pair < C * C; pair += kHeadThreads) {
      const int i = pair / C;
      const int j = pair % C;
      if (j > i) continue;
      float keys = 0;
      float queries = 0;
      // Each thread starts at another dimension, so that they meet different banks.
      for (int step = 0, d = j % d_.key_size; step < d_.key_size;
           ++step, d = d + 1 < d_.key_size ? d + 1 : 0) {
        keys = fmaf(key(i)[d], key(j)[d], keys);
        queries = fmaf(query(i)[d], key(j)[d], queries);
      }
      const float between = decay(j, i);
      key_overlaps(i)[j] = keys * between;
      query_overlaps(i)[j] = queries * between;
      if (j == 0) from_start()[i] = decay(-1, i);
      if (i == C - 1) to_end()[j] = between;
    }
  }

  __device__ void advance(int row, int count, int column, bool is_fresh) const {
    float* state = d_.states + size_t{blockIdx.x} * d_.key_size * d_.value_size + column;
    float changes[C] = {};
    float outputs[C] = {};
    for (int d = 0; d < d_.key_size && !is_fresh; ++d) {
      const float value = state[d * d_.value_size];
#pragma unroll
      for (int i = 0; i < C; ++i) {
        changes[i] = fmaf(key(i)[d], value, changes[i]);
        outputs[i] = fmaf(query(i)[d], value, outputs[i]);
      }
    }
    const int own = head_ * d_.value_size + column;
#pragma unroll
    for (int i = 0; i < C; ++i) {
      float change = (i < count ? row_of(d_.qkv, row + i)[2 * d_.key_heads * d_.key_size + own] : 0) -
                     from_start()[i] * changes[i];
      float output = from_start()[i] * outputs[i];
#pragma unroll
      for (int j = 0; j < i; ++j) {
        change -= key_overlaps(i)[j] * changes[j];
        output += query_overlaps(i)[j] * changes[j];
      }
      changes[i] = change * strengths()[i];
      if (i < count) row_of(d_.out, row + i)[own] = output + query_overlaps(i)[i] * changes[i];
    }
#pragma unroll
    for (int i = 0; i < C; ++i) changes[i] *= to_end()[i];
    for (int d = 0; d < d_.key_size; ++d) {
      float value = is_fresh ? 0 : state[d * d_.value_size] * from_start()[C - 1];
#pragma unroll
      for (int i = 0; i < C; ++i) value = fmaf(key(i)[d], changes[i], value);
      state[d * d_.value_size] = value;
    }
  }

  const Delta& d_;
  int head_;
  int sequence_;
};

template <int C>
__global__ void __launch_bounds__(kHeadThreads, 1) delta_rule_kernel(const Delta delta) {
  DeltaHead<C>(delta).run();
}

}  // namespace

cudaError_t convolve(const Queue& queue, const Convolution& convolution) {
  return launch(queue, {blocks(convolution.progress.batch, divide_up(convolution.in.width, kThreads))},
                convolve_kernel, convolution);
}

cudaError_t apply_delta_rule(const Queue& queue, const Delta& delta) {
  const bool is_prompt = delta.progress.added > 1;
  const Grid grid{
      blocks(delta.progress.batch * delta.value_heads), kHeadThreads,
      static_cast<size_t>(divide_up(chunk_floats(is_prompt ? kPromptChunk : 1, delta.key_size), 4))};
  if (grid.shared_chunks * sizeof(uint4) > queue.shared_limit) return cudaErrorNotSupported;
  return launch(queue, grid, is_prompt ? delta_rule_kernel<kPromptChunk> : delta_rule_kernel<1>, delta);
}

}  // namespace nightbench::cuda
