// Choosing experts, and halting, without the host. Every pass of the budget is launched; a sequence that has
// halted is on no list, so the blocks that would serve it leave at once. The lists' order varies from run to
// run, and no row's result depends on it.

#include "engine/cuda/kernels/blocks.cuh"

namespace nightbench::cuda {
namespace {

__global__ void __launch_bounds__(kThreads)
    begin_refinement_kernel(const Progress progress, const Refining refining) {
  for (int sequence = thread_index(); sequence < progress.batch; sequence += kThreads) {
    refining.active[sequence] = sequence;
    refining.halting[sequence] = 0;
  }
  if (thread_index() == 0) *refining.active_count = progress.batch;
}

// The row that this block takes, or -1.
__device__ inline int routed_row(const Routing& routing) {
  const Refining& refining = routing.refining;
  if (refining.active == nullptr) return block_index();
  return block_index() < *refining.active_count ? refining.active[block_index()] : -1;
}

__global__ void __launch_bounds__(kThreads)
    route_kernel(const Routing routing, const Rows scores, const Rows in, const Rows out) {
  const int row = routed_row(routing);
  if (row < 0) return;
  // NaN counts as the lowest, so that every rank is given once.
  const auto score_of = [&](int expert) { return fmaxf(row_of(scores, row)[expert], -INFINITY); };
  for (int expert = thread_index(); expert < routing.experts; expert += kThreads) {
    const float own = score_of(expert);
    int rank = 0;
    for (int other = 0; other < routing.experts; ++other)
      rank += static_cast<int>(score_of(other) > own || (score_of(other) == own && other < expert));
    if (rank >= routing.computed) continue;
    const int route = row * routing.computed + rank;
    routing.chosen[route] = expert;
    routing.routes[expert * in.count + atomicAdd(&routing.route_counts[expert], 1)] = route;
  }
  for (int i = thread_index(); i < in.width; i += kThreads) {
    const float value = row_of(in, row)[i];
    for (int rank = 0; rank < routing.computed; ++rank) row_of(out, row * routing.computed + rank)[i] = value;
  }
}

// A block's first warp takes a row. The first block's second warp lists the experts that have routes, and
// counts them.
__global__ void __launch_bounds__(2 * kLanes) weigh_routes_kernel(const Routing routing, const Rows scores) {
  if (warp_index() == 1) {
    if (block_index() > 0) return;
    int count = 0;
    for (int first = 0; first < routing.experts; first += kLanes) {
      const int expert = first + lane_index();
      const int has = expert < routing.experts && routing.route_counts[expert] > 0 ? 1 : 0;
      // A scan over the lanes: `all` is the sum of a group that doubles, and `before` of its earlier lanes.
      int all = has;
      int before = 0;
      for (int apart = 1; apart < kLanes; apart *= 2) {
        const int others = __shfl_xor_sync(kAllLanes, all, apart);
        if ((lane_index() & apart) != 0) before += others;
        all += others;
      }
      if (has == 1) routing.visited[count + before] = expert;
      count += all;
    }
    for (int index = count + lane_index(); index < routing.experts; index += kLanes)
      routing.visited[index] = -1;
    Work& work = routing.work[routing.progress.filled[0]];
    if (lane_index() == 0) (routing.refining.active != nullptr ? work.experts : work.layer_experts) += count;
    return;
  }
  const int row = routed_row(routing);
  if (row < 0) return;
  const int* chosen = routing.chosen + row * routing.computed;
  const auto share = [&](int expert) {
    return expf(row_of(scores, row)[expert] - row_of(scores, row)[chosen[0]]);
  };
  float total = 0;
  for (int i = lane_index(); i < (routing.renormalizes ? routing.kept : routing.experts); i += kLanes)
    total += share(routing.renormalizes ? chosen[i] : i);
  total = warp_sum(total);
  for (int rank = lane_index(); rank < routing.kept; rank += kLanes) {
    routing.weights[row * routing.computed + rank] =
        share(chosen[rank]) / total * (routing.gains != nullptr ? routing.gains[chosen[rank]] : 1);
  }
}

__global__ void __launch_bounds__(kThreads)
    combine_kernel(const Routing routing, const Rows in, const Rows out, const bool accumulate) {
  for (int expert = thread_index(); expert < routing.experts && block_index() == 0; expert += kThreads)
    routing.route_counts[expert] = 0;
  const int row = routed_row(routing);
  if (row < 0) return;
  for (int i = thread_index(); i < out.width; i += kThreads) {
    float sum = accumulate ? row_of(out, row)[i] : 0;
    for (int route = row * routing.computed; route < row * routing.computed + routing.kept; ++route)
      sum += routing.weights[route] * row_of(in, route)[i];
    row_of(out, row)[i] = sum;
  }
}

__global__ void __launch_bounds__(kThreads)
    end_pass_kernel(const Progress progress, Work* works, const Refining refining, const Rows halting,
                    const float threshold) {
  if (thread_index() == 0) {
    Work& work = works[progress.filled[0]];
    work.passes += static_cast<int>(*refining.active_count > 0);
    work.rows += *refining.active_count;
    *refining.active_count = 0;
  }
  __syncthreads();
  for (int sequence = thread_index(); sequence < progress.batch; sequence += kThreads) {
    float& sum = refining.halting[sequence];
    if (sum < 0) continue;
    if (halting.data != nullptr) sum += 1 / (1 + expf(-*row_of(halting, sequence)));
    if (halting.data != nullptr && sum >= threshold) {
      sum = -1;
    } else {
      refining.active[atomicAdd(refining.active_count, 1)] = sequence;
    }
  }
}

}  // namespace

cudaError_t route(const Queue& queue, const Routing& routing, Rows scores, Rows in, Rows out) {
  const cudaError_t error = launch(queue, {blocks(in.count)}, route_kernel, routing, scores, in, out);
  if (error != cudaSuccess) return error;
  return launch(queue, {blocks(in.count), 2 * kLanes}, weigh_routes_kernel, routing, scores);
}

cudaError_t combine(const Queue& queue, const Routing& routing, Rows in, Rows out, bool accumulate) {
  return launch(queue, {blocks(out.count)}, combine_kernel, routing, in, out, accumulate);
}

cudaError_t begin_refinement(const Queue& queue, Progress progress, Refining refining) {
  return launch(queue, {blocks(1)}, begin_refinement_kernel, progress, refining);
}

cudaError_t end_pass(const Queue& queue, Progress progress, Work* work, Refining refining, Rows halting,
                     float threshold) {
  return launch(queue, {blocks(1)}, end_pass_kernel, progress, work, refining, halting, threshold);
}

}  // namespace nightbench::cuda
