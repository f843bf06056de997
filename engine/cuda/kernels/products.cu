#include <algorithm>

#include "engine/cuda/kernels/inputs.cuh"

namespace nightbench::cuda {
namespace {

constexpr int kMostRowsAPass = 8;
// Of each of its two matrix rows, a lane asks for this many chunks before it waits for one. With two blocks
// on a processor that keeps 64 KiB on the way, about four times what a GPU's latency and bandwidth call for.
constexpr int kChunksAhead = 4;
constexpr int kBlocksAProcessor = 2;

// An input row in shared memory. Floats are in the matrix's format. Otherwise they are int8, with their
// scales after them; for int4, a run's even values are in the row's first half and the odd ones in its
// second, to match the two nibbles.
__host__ __device__ constexpr int staged_chunks(Format format, int columns) {
  return is_integer(format) ? columns / 16 + divide_up(columns / kRun, 4) : columns / values_a_chunk(format);
}

template <Format F>
__device__ inline void stage_in_shared(const Product& product, int row, uint4* staged) {
  const int columns = product.term.matrix.columns;
  for_each_eight(row_of(product.in, row), product.in.width, product.norm,
                 [&](int first, const float(&values)[8]) {
                   if constexpr (is_integer(F)) {
                     int q[8];
                     const float scale = quantize_eight(values, q);
                     if (first >= columns) return;
                     auto* words = reinterpret_cast<unsigned*>(staged);
                     if constexpr (F != Format::int4) {
                       words[first / 4] = four_bytes(q[0], q[1], q[2], q[3]);
                       words[first / 4 + 1] = four_bytes(q[4], q[5], q[6], q[7]);
                     } else {
                       words[first / 8] = four_bytes(q[0], q[2], q[4], q[6]);
                       words[(columns + first) / 8] = four_bytes(q[1], q[3], q[5], q[7]);
                     }
                     if (first % kRun == 0)
                       reinterpret_cast<float*>(staged + columns / 16)[first / kRun] = scale;
                   } else if (first < columns) {
                     store_eight<F>(staged, first, values);
                   }
                 });
}

// `to_signed` turns a word of weights into four int8.
template <class ToSigned>
__device__ inline int dot_bytes(const uint4& weights, const uint4& inputs, int sum, ToSigned to_signed) {
  sum = __dp4a(static_cast<int>(to_signed(weights.x)), static_cast<int>(inputs.x), sum);
  sum = __dp4a(static_cast<int>(to_signed(weights.y)), static_cast<int>(inputs.y), sum);
  sum = __dp4a(static_cast<int>(to_signed(weights.z)), static_cast<int>(inputs.z), sum);
  return __dp4a(static_cast<int>(to_signed(weights.w)), static_cast<int>(inputs.w), sum);
}

// sum + one chunk of weights times its inputs.
template <Format F>
__device__ inline float add_chunk(float sum, const uint4& weights, float scale, const uint4* staged,
                                  int chunk, int columns) {
  if constexpr (is_integer(F)) {
    scale *= reinterpret_cast<const float*>(staged + columns / 16)[chunk * values_a_chunk(F) / kRun];
    if constexpr (F == Format::int8) {
      const int dot = dot_bytes(weights, staged[chunk], 0, [](unsigned w) { return signed_bytes(w); });
      return sum + scale * static_cast<float>(dot);
    } else {
      const auto high = [](unsigned w) { return high_nibbles(w); };
      const int even = dot_bytes(weights, staged[chunk], 0, [&](unsigned w) { return high(w << 4); });
      return sum +
             scale * static_cast<float>(dot_bytes(weights, staged[columns / 32 + chunk], even, high) >> 4);
    }
  } else {
    float w[values_a_chunk(F)];
    float x[values_a_chunk(F)];
    widen_chunk<F>(weights, w);
    widen_chunk<F>(staged[chunk], x);
#pragma unroll
    for (int i = 0; i < values_a_chunk(F); ++i) sum = fmaf(w[i], x[i], sum);
    return sum;
  }
}

// A lane's share of two matrix rows, each times `count` staged inputs.
template <Format F, int Inputs>
__device__ inline void multiply_pair(const Matrix (&matrices)[2], const int (&rows)[2], const uint4* staged,
                                     int count, float (&sums)[2][Inputs]) {
  const int columns = matrices[0].columns;
  const int chunks = columns / values_a_chunk(F);
  for (int first = lane_index(); first < chunks; first += kChunksAhead * kLanes) {
    uint4 weights[kChunksAhead][2] = {};
    float scales[kChunksAhead][2] = {};
#pragma unroll
    for (int i = 0; i < kChunksAhead; ++i) {
      const int chunk = first + i * kLanes;
#pragma unroll
      for (int side = 0; side < 2; ++side) {
        if (chunk >= chunks) continue;
        weights[i][side] = __ldg(chunks_of(matrices[side], rows[side]) + chunk);
        if constexpr (is_integer(F))
          scales[i][side] = scale_at(matrices[side], rows[side], chunk * values_a_chunk(F));
      }
    }
#pragma unroll
    for (int i = 0; i < kChunksAhead; ++i) {
      const int chunk = first + i * kLanes;
#pragma unroll
      for (int input = 0; input < Inputs; ++input) {
        if (chunk >= chunks || input >= count) continue;
#pragma unroll
        for (int side = 0; side < 2; ++side) {
          sums[side][input] = add_chunk<F>(sums[side][input], weights[i][side], scales[i][side],
                                           staged + input * staged_chunks(F, columns), chunk, columns);
        }
      }
    }
  }
}

// The same for Format::blocks, where a lane unpacks a run at a time.
template <int Inputs>
__device__ inline void multiply_pair_of_blocks(const Matrix (&matrices)[2], const int (&rows)[2],
                                               const uint4* staged, int count, float (&sums)[2][Inputs]) {
  const int columns = matrices[0].columns;
  const auto as_is = [](unsigned word) { return word; };
  const uint4 ones = {0x01010101, 0x01010101, 0x01010101, 0x01010101};
  for (int index = lane_index(); index < columns / kRun; index += kLanes) {
    Run runs[2];
    with_block_type(matrices[0].type, [&](auto type) {
      runs[0] = run_of<decltype(type)::value>(matrices[0], rows[0], index);
      runs[1] = run_of<decltype(type)::value>(matrices[1], rows[1], index);
    });
#pragma unroll
    for (int side = 0; side < 2; ++side) {
      const Run& run = runs[side];
#pragma unroll
      for (int input = 0; input < Inputs; ++input) {
        if (input >= count) continue;
        const uint4* own = staged + input * staged_chunks(Format::blocks, columns);
        float sum = 0;
#pragma unroll
        for (int half = 0; half < 2; ++half) {
          const uint4 levels = {run.levels[4 * half], run.levels[4 * half + 1], run.levels[4 * half + 2],
                                run.levels[4 * half + 3]};
          const uint4 inputs = own[2 * index + half];
          sum += run.scales[half] * static_cast<float>(dot_bytes(levels, inputs, 0, as_is)) -
                 run.offsets[half] * static_cast<float>(dot_bytes(ones, inputs, 0, as_is));
        }
        sums[side][input] += sum * reinterpret_cast<const float*>(own + columns / 16)[index];
      }
    }
  }
}

// Each block stages the inputs for itself, and each warp then takes pairs of matrix rows: a gate's row and
// its factor's, or else two neighbours. The grid's y is the list, and z the pass over it.
template <Format F, int Inputs>
__global__ void __launch_bounds__(kThreads, kBlocksAProcessor)
    multiply_vectors_kernel(const Product product, const int per_pass) {
  const RowLists& lists = product.lists;
  const int list = lists.experts != nullptr ? lists.experts[blockIdx.y] : 0;
  if (list < 0) return;
  const int done = static_cast<int>(blockIdx.z) * per_pass;
  const int count = min(per_pass, (lists.rows != nullptr ? lists.lengths[list] : product.in.count) - done);
  if (count <= 0) return;
  const auto input_row = [&](int input) {
    return lists.rows != nullptr ? lists.rows[list * lists.longest + done + input] : done + input;
  };
  uint4* staged = shared_chunks + kSumChunks;
  for (int input = 0; input < count; ++input)
    stage_in_shared<F>(product, input_row(input),
                       staged + input * staged_chunks(F, product.term.matrix.columns));
  __syncthreads();

  const bool gated = product.factor.matrix.values != nullptr;
  const Matrix matrices[2] = {product.term.matrix, gated ? product.factor.matrix : product.term.matrix};
  const int outputs = product.out.width;
  const int before = list * outputs;  // the rows of the experts before this one
  const int apart = gated ? 1 : 2;
  for (int row = (block_index() * kWarps + warp_index()) * apart; row < outputs;
       row += static_cast<int>(gridDim.x) * kWarps * apart) {
    const int rows[2] = {before + row, before + min(row + apart, outputs) - 1};
    float sums[2][Inputs] = {};
    if constexpr (F == Format::blocks) {
      multiply_pair_of_blocks<Inputs>(matrices, rows, staged, count, sums);
    } else {
      multiply_pair<F, Inputs>(matrices, rows, staged, count, sums);
    }
    // Lane 2 * input + side ends up with that sum.
    float own = 0;
#pragma unroll
    for (int input = 0; input < Inputs; ++input) {
      if (input >= count) continue;
      // Even lanes gather the one side and odd lanes the other, so five shuffles serve both.
      const bool odd = lane_index() % 2 != 0;
      float sum = (odd ? sums[1][input] : sums[0][input]) +
                  __shfl_xor_sync(kAllLanes, odd ? sums[0][input] : sums[1][input], 1);
#pragma unroll
      for (int lanes = 2; lanes < kLanes; lanes *= 2) sum += __shfl_xor_sync(kAllLanes, sum, lanes);
      if (lane_index() / 2 == input) own = sum;
    }
    const float factor =
        gated ? __shfl_xor_sync(kAllLanes, own, 1) + bias_at(product.factor.bias, rows[0]) : 1;
    const int column = row + lane_index() % 2;
    if (lane_index() / 2 < count && before + column <= rows[1]) {
      float& out = row_of(product.out, input_row(lane_index() / 2))[column];
      const float value = apply(product.function, own + bias_at(product.term.bias, before + column), factor);
      out = product.accumulate ? out + value : value;
    }
  }
}

template <Format F>
__global__ void __launch_bounds__(kThreads)
    stage_inputs_kernel(const Rows in, const Norm norm, void* staged, const int columns) {
  for_each_eight(row_of(in, block_index()), in.width, norm, [&](int first, float(&values)[8]) {
    if constexpr (is_integer(F)) {
      int levels[8];
      const float scale = quantize_eight(values, levels);
#pragma unroll
      for (int i = 0; i < 8; ++i) values[i] = static_cast<float>(levels[i]) * scale;
    }
    if (first < columns) store_eight<float_format(F)>(staged, size_t{blockIdx.x} * columns + first, values);
  });
}

template <Format F>
__global__ void __launch_bounds__(kThreads) dequantize_kernel(const Matrix matrix, void* halves) {
  const int row = block_index() * kWarps + warp_index();
  if (row >= matrix.rows) return;
  for (int first = 8 * lane_index(); first < matrix.columns; first += 8 * kLanes) {
    float values[8];
#pragma unroll
    for (int i = 0; i < 8; i += 2) {
      const float2 pair = weight_pair<F>(matrix, row, (first + i) / 2);
      values[i] = pair.x;
      values[i + 1] = pair.y;
    }
    store_eight<Format::f16>(halves, static_cast<size_t>(row) * matrix.columns + first, values);
  }
}

__global__ void __launch_bounds__(kThreads) dequantize_blocks_kernel(const Matrix matrix, void* halves) {
  const int row = block_index() * kWarps + warp_index();
  if (row >= matrix.rows) return;
  for (int index = lane_index(); index < matrix.columns / kRun; index += kLanes) {
    const Run run = run_of(matrix, row, index);
#pragma unroll
    for (int first = 0; first < kRun; first += 8) {
      float values[8];
#pragma unroll
      for (int i = 0; i < 8; ++i) values[i] = run.weight(first + i);
      store_eight<Format::f16>(halves, static_cast<size_t>(row) * matrix.columns + index * kRun + first,
                               values);
    }
  }
}

__global__ void __launch_bounds__(kThreads) finish_kernel(const Finish finish) {
  const int row = block_index();
  for (int column = static_cast<int>(blockIdx.y) * kThreads + thread_index(); column < finish.out.width;
       column += static_cast<int>(gridDim.y) * kThreads) {
    const float factor = finish.factor.data != nullptr
                             ? row_of(finish.factor, row)[column] + bias_at(finish.factor_bias, column)
                             : 1;
    const float x = row_of(finish.in, row)[finish.in.width > 1 ? column : 0] + bias_at(finish.bias, column);
    row_of(finish.out, row)[column] = apply(finish.function, x, factor);
  }
}

}  // namespace

int rows_a_pass(const Queue& queue, Format format, int columns) {
  const int room = static_cast<int>(queue.shared_limit / sizeof(uint4)) - kSumChunks;
  return std::min(kMostRowsAPass, room / staged_chunks(format, columns));
}

cudaError_t multiply_vectors(const Queue& queue, const Product& product) {
  const Matrix& matrix = product.term.matrix;
  const Format format = matrix.format;
  const int longest = product.lists.rows != nullptr ? product.lists.longest : product.in.count;
  const int per_pass = std::min(longest, rows_a_pass(queue, format, matrix.columns));
  if (per_pass == 0) return cudaErrorNotSupported;
  const int pairs = divide_up(matrix.rows, product.factor.matrix.values != nullptr ? 1 : 2);
  const int filling = divide_up(kBlocksAProcessor * queue.processors, product.lists.lists);
  const Grid grid{
      blocks(std::min(divide_up(pairs, kWarps), filling), product.lists.lists, divide_up(longest, per_pass)),
      kThreads, static_cast<size_t>(kSumChunks + per_pass * staged_chunks(format, matrix.columns))};
  return with_format(format, [&](auto f) {
    return per_pass == 1
               ? launch(queue, grid, multiply_vectors_kernel<f(), 1>, product, per_pass)
               : launch(queue, grid, multiply_vectors_kernel<f(), kMostRowsAPass>, product, per_pass);
  });
}

cudaError_t stage_inputs(const Queue& queue, Format format, Rows in, Norm norm, void* staged, int columns) {
  return with_format(format, [&](auto f) {
    return launch(queue, {blocks(in.count), kThreads, kSumChunks}, stage_inputs_kernel<f()>, in, norm, staged,
                  columns);
  });
}

cudaError_t dequantize(const Queue& queue, Matrix matrix, void* halves) {
  return launch(queue, {blocks(divide_up(matrix.rows, kWarps))},
                matrix.format == Format::blocks ? dequantize_blocks_kernel
                : matrix.format == Format::int8 ? dequantize_kernel<Format::int8>
                                                : dequantize_kernel<Format::int4>,
                matrix, halves);
}

cudaError_t finish(const Queue& queue, const Finish& finish) {
  return launch(queue, {blocks(finish.out.count, std::min(divide_up(finish.out.width, 4 * kThreads), 1024))},
                finish_kernel, finish);
}

}  // namespace nightbench::cuda
