// Kernels in which a block takes one row.

#include <algorithm>

#include "engine/cuda/kernels/inputs.cuh"

namespace nightbench::cuda {
namespace {

constexpr int kMostThreads = 1024;

__global__ void __launch_bounds__(kThreads, 1)
    embed_kernel(const Progress progress, const Matrix table, const float scale, const Matrix positions,
                 const Rows out) {
  const int sequence = block_index() / progress.added;
  const int position = progress.filled[sequence] + block_index() % progress.added;
  const int token = progress.tokens[static_cast<size_t>(position) * progress.batch + sequence];
  for (int run = thread_index(); run * kRun < out.width; run += kThreads) {
    float word[kRun];
    float place[kRun] = {};
    load_run(table, token, run, word);
    if (positions.values != nullptr) load_run(positions, position, run, place);
#pragma unroll
    for (int i = 0; i < kRun; ++i) {
      if (run * kRun + i < out.width) row_of(out, block_index())[run * kRun + i] = scale * word[i] + place[i];
    }
  }
}

// The grid's y is the piece of the row. A thread writes only values that it alone has read, so `in` may be
// `out`.
__global__ void __launch_bounds__(kThreads) normalize_kernel(const Normalization n) {
  const float* in = row_of(n.in, block_index()) + blockIdx.y * n.piece;
  float* out = row_of(n.out, block_index()) + blockIdx.y * n.piece;
  const auto mean_of = [&](auto term) {
    float sum = 0;
    for (int i = thread_index(); i < n.piece; i += kThreads) sum += term(in[i]);
    return block_sum(sum) / static_cast<float>(n.piece);
  };
  const float mean = n.norm.bias != nullptr ? mean_of([](float value) { return value; }) : 0;
  const float inverse =
      1 / sqrtf(mean_of([=](float value) { return (value - mean) * (value - mean); }) + n.norm.epsilon);
  for (int i = thread_index(); i < n.piece; i += kThreads) {
    const float value =
        (in[i] - mean) * inverse * n.norm.scale[i] + (n.norm.bias != nullptr ? n.norm.bias[i] : 0);
    out[i] = n.accumulate ? (out[i] + value) * (n.gain != nullptr ? *n.gain : 1) : value;
  }
}

__global__ void __launch_bounds__(kThreads) keep_last_kernel(const Rows in, const Rows out) {
  const float* last = row_of(in, (block_index() + 1) * (in.count / out.count) - 1);
  for (int i = thread_index(); i < out.width; i += kThreads) row_of(out, block_index())[i] = last[i];
}

struct Candidate {
  float logit;
  int token;
};

// Of equal logits the first wins, so the order of comparing does not matter.
__device__ inline Candidate better(const Candidate& a, const Candidate& b) {
  return b.logit > a.logit || (b.logit == a.logit && b.token < a.token) ? b : a;
}

__device__ inline Candidate warp_best(Candidate best) {
#pragma unroll
  for (int apart = kLanes / 2; apart > 0; apart /= 2)
    best = better(
        best, {__shfl_xor_sync(kAllLanes, best.logit, apart), __shfl_xor_sync(kAllLanes, best.token, apart)});
  return best;
}

__global__ void __launch_bounds__(kMostThreads)
    choose_tokens_kernel(const Rows logits, const Progress progress) {
  const int threads = static_cast<int>(blockDim.x);
  const Candidate none = {-INFINITY, 0};  // a real token, in case no logit is a number
  Candidate best = none;
#pragma unroll 2
  for (int first = 8 * thread_index(); first < logits.width; first += 8 * threads) {
    float values[8];
    load_eight(row_of(logits, block_index()), first, logits.width, values);
#pragma unroll
    for (int i = 0; i < 8; ++i) {
      if (first + i < logits.width) best = better(best, {values[i], first + i});
    }
  }
  auto* warps = reinterpret_cast<Candidate*>(shared_chunks);
  best = warp_best(best);
  if (lane_index() == 0) warps[warp_index()] = best;
  __syncthreads();
  if (warp_index() > 0) return;
  best = warp_best(lane_index() < threads / kLanes ? warps[lane_index()] : none);
  if (lane_index() > 0) return;
  const int position = progress.filled[block_index()] += progress.added;
  progress.tokens[static_cast<size_t>(position) * progress.batch + block_index()] = best.token;
}

}  // namespace

cudaError_t embed(const Queue& queue, Progress progress, Matrix table, float scale, Matrix positions,
                  Rows out) {
  return launch(queue, {blocks(out.count)}, embed_kernel, progress, table, scale, positions, out);
}

cudaError_t normalize(const Queue& queue, const Normalization& normalization) {
  const Rows& in = normalization.in;
  return launch(queue, {blocks(in.count, in.width / normalization.piece), kThreads, kSumChunks},
                normalize_kernel, normalization);
}

cudaError_t keep_last(const Queue& queue, Rows in, Rows out) {
  return launch(queue, {blocks(out.count)}, keep_last_kernel, in, out);
}

cudaError_t choose_tokens(const Queue& queue, Rows logits, Progress progress) {
  const int threads = std::min(kMostThreads, divide_up(logits.width, 8 * kLanes) * kLanes);
  return launch(queue, {blocks(logits.count), threads, kLanes * sizeof(Candidate) / sizeof(uint4)},
                choose_tokens_kernel, logits, progress);
}

}  // namespace nightbench::cuda
