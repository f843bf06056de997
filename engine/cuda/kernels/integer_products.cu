// Quantized matrices times several rows, on the integer tensor cores. A matrix is read as it is stored: each
// run's levels are multiplied as bytes, and its scales are applied to the exact sums.

#include <algorithm>

#include "engine/cuda/kernels/inputs.cuh"
#include "engine/cuda/kernels/tensor_cores.cuh"

namespace nightbench::cuda {
namespace {

constexpr int kTileRows = 32;    // of the matrix, or half each of a gate and its factor
constexpr int kTileInputs = 32;  // that one pass over the matrix serves
constexpr int kTileRuns = 4;     // of each row, that a warp holds at once
// A warp's shared memory: a chunk of scales and offsets for each run, padded against bank conflicts, and then
// two of levels. Two blocks just fit in the 100 KiB of the smaller GPUs.
constexpr int kScalePitch = kTileRows + 2;
constexpr int kScaleChunks = kScalePitch * kTileRuns;
constexpr int kWarpChunks = kScaleChunks + 2 * kTileRows * kTileRuns;

// sm_75 has the shared memory for only one block. Format::blocks needs the registers of two.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
constexpr int kTilesAProcessor = 1;
#else
[[maybe_unused]] constexpr int kTilesAProcessor = 2;
#endif

// 32 quantized inputs. Lane m of a quad needs their words m and m + 4, which levels[m] has.
struct InputRun {
  uint2 levels[kQuad];
  float scale;
  float half_sums[2];  // of the values that the levels stand for
  float sum;
};
static_assert(sizeof(InputRun) <= kRun * 2, "it must fit where inputs in fp16 would");

// For int4 each eight have their even values first, to match the nibbles of a word.
__global__ void __launch_bounds__(kThreads)
    quantize_inputs_kernel(const Rows in, const Norm norm, InputRun* staged, const int runs,
                           const bool evens_first) {
  for_each_eight(row_of(in, block_index()), in.width, norm, [&](int first, const float(&values)[8]) {
    int q[8];
    const float scale = quantize_eight(values, q);
    int half = q[0] + q[1] + q[2] + q[3] + q[4] + q[5] + q[6] + q[7];
    half += __shfl_xor_sync(kAllLanes, half, 1);
    const int other_half = __shfl_xor_sync(kAllLanes, half, 2);
    if (first >= runs * kRun) return;
    InputRun& run = staged[size_t{blockIdx.x} * runs + first / kRun];
    unsigned* words = reinterpret_cast<unsigned*>(run.levels) + index_in_quad() % 2 * 4 + index_in_quad() / 2;
    words[0] = evens_first ? four_bytes(q[0], q[2], q[4], q[6]) : four_bytes(q[0], q[1], q[2], q[3]);
    words[2] = evens_first ? four_bytes(q[1], q[3], q[5], q[7]) : four_bytes(q[4], q[5], q[6], q[7]);
    if (index_in_quad() != 0) return;
    run.scale = scale;
    run.half_sums[0] = scale * static_cast<float>(half);
    run.half_sums[1] = scale * static_cast<float>(other_half);
    run.sum = scale * static_cast<float>(half + other_half);
  });
}

template <Format F>
__device__ inline Run packed_run(const Matrix& matrix, int row, int index) {
  Run run{};
  const float scale = scale_at(matrix, row, index * kRun);
  if constexpr (F == Format::int8) {
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const uint4 chunk = __ldg(chunks_of(matrix, row) + 2 * index + half);
      const unsigned words[] = {chunk.x, chunk.y, chunk.z, chunk.w};
#pragma unroll
      for (int i = 0; i < 4; ++i) run.levels[4 * half + i] = signed_bytes(words[i]);
    }
    run.scales[0] = scale;
  } else {
    const uint4 chunk = __ldg(chunks_of(matrix, row) + index);
    const unsigned words[] = {chunk.x, chunk.y, chunk.z, chunk.w};
#pragma unroll
    for (int i = 0; i < 8; ++i) run.levels[i] = high_nibbles(i % 2 == 0 ? words[i / 2] << 4 : words[i / 2]);
    run.scales[0] = scale / 16;
  }
  return run;
}

// A block's work: 32 rows of the matrix times one list of inputs. Its warps share out the columns, so that
// even a small matrix has enough loads on their way, and add up their sums at the end.
template <Format F>
class IntegerTile {
 public:
  __device__ IntegerTile(const Product& product, const InputRun* staged, int list)
      : p_(product),
        staged_(staged),
        list_(list),
        length_(p_.lists.rows != nullptr ? p_.lists.lengths[list] : p_.in.count),
        runs_(p_.term.matrix.columns / kRun),
        outputs_(p_.factor.matrix.values != nullptr ? kTileRows / 2 : kTileRows) {}

  __device__ void run() {
    for (int done = static_cast<int>(blockIdx.z) * kTileInputs; done < length_;
         done += static_cast<int>(gridDim.z) * kTileInputs) {
      Sums sums[kTileInputs / 16] = {};
      // A warp with no runs meets no barrier before share() writes over these.
      if (warp_index() * kTileRuns < runs_) row_in_pass(lane_index()) = input_row(done + lane_index());
      for (int first = warp_index() * kTileRuns; first < runs_; first += kWarps * kTileRuns) {
        unpack(first);
        __syncwarp();
#pragma unroll
        for (int group = 0; group < kTileInputs / 16; ++group) {
          if (done + 16 * group < length_) multiply(sums[group], 16 * group, first);
        }
        __syncwarp();
      }
      share(sums);
      __syncthreads();
      write_outputs(done);
      __syncthreads();
    }
  }

 private:
  using Sums = float[2][2][4];  // [8 of 16 inputs][16 of the 32 rows]
  // How many of a lane's runs are on their way at once. More would not fit in registers.
  static constexpr int kRowsAhead = F == Format::blocks ? 2 : 4;
  static constexpr int kSumPitch = kTileRows + 4;

  __device__ static uint4* own_chunks(int warp = warp_index()) { return shared_chunks + warp * kWarpChunks; }
  __device__ static SharedTile<2 * kTileRuns> levels() { return {own_chunks() + kScaleChunks}; }
  __device__ static float4& scales_and_offsets(int row, int run) {
    return reinterpret_cast<float4*>(own_chunks())[run * kScalePitch + row];
  }
  // The rows of a pass's inputs lie in that padding, since the addresses would not fit in registers.
  __device__ static int& row_in_pass(int input) {
    return reinterpret_cast<int*>(&scales_and_offsets(kTileRows, input / 8))[input % 8];
  }
  __device__ static float& sum_of(int warp, int input, int row) {
    return reinterpret_cast<float*>(own_chunks(warp))[input * kSumPitch + row];
  }

  __device__ bool is_gated() const { return outputs_ < kTileRows; }
  // Past the end of the list, or of the matrix, the last stands in. Its sums are not written.
  __device__ int input_row(int input) const {
    input = min(input, length_ - 1);
    return p_.lists.rows != nullptr ? __ldg(p_.lists.rows + list_ * p_.lists.longest + input) : input;
  }
  __device__ int matrix_row(int column) const { return list_ * p_.out.width + min(column, p_.out.width - 1); }

  // A quad reads four neighbouring runs of a row.
  template <class Read>
  __device__ void unpack_with(int first, Read read) const {
    const int index = min(first + index_in_quad(), runs_ - 1);
#pragma unroll kRowsAhead
    for (int eight = 0; eight < kTileRows; eight += 8) {
      const bool is_factor = eight >= outputs_;
      Matrix matrix = p_.term.matrix;
      if (is_factor) matrix.values = p_.factor.matrix.values;
      if (is_factor) matrix.scales = p_.factor.matrix.scales;
      const int column = block_index() * outputs_ + eight - (is_factor ? outputs_ : 0) + quad_index();
      const Run run = read(matrix, matrix_row(column), index);
#pragma unroll
      for (int half = 0; half < 2; ++half) {
        *levels().from(eight).at(quad_index(), 2 * index_in_quad() + half) = {
            run.levels[4 * half], run.levels[4 * half + 1], run.levels[4 * half + 2],
            run.levels[4 * half + 3]};
      }
      scales_and_offsets(eight + quad_index(), index_in_quad()) =
          first + index_in_quad() < runs_
              ? float4{run.scales[0], run.scales[1], run.offsets[0], run.offsets[1]}
              : float4{};
    }
  }

  __device__ void unpack(int first) const {
    if constexpr (F == Format::blocks) {
      with_block_type(p_.term.matrix.type, [&](auto type) {
        unpack_with(first, [](const Matrix& matrix, int row, int index) {
          return run_of<decltype(type)::value>(matrix, row, index);
        });
      });
    } else {
      unpack_with(first,
                  [](const Matrix& matrix, int row, int index) { return packed_run<F>(matrix, row, index); });
    }
  }

  __device__ void multiply(Sums& sums, int first_input, int first_run) const {
    const auto runs_of = [&](int input) {
      return staged_ + static_cast<size_t>(row_in_pass(first_input + input)) * runs_;
    };
    // A lane gives the levels of one input in each eight, and gets the sums of two others.
    const InputRun* given[2] = {runs_of(quad_index()), runs_of(8 + quad_index())};
    const int own = 2 * index_in_quad();
    const InputRun* summed[2][2] = {{runs_of(own), runs_of(own + 1)}, {runs_of(8 + own), runs_of(9 + own)}};
#pragma unroll 1
    for (int run = 0; run < kTileRuns; ++run) {
      const int index = min(first_run + run, runs_ - 1);
      unsigned a[2][4];
      levels().load_a(a[0], 0, 2 * run);
      levels().load_a(a[1], 16, 2 * run);
#pragma unroll
      for (int eight = 0; eight < 2; ++eight) {
        const uint2 b = __ldg(given[eight][index].levels + index_in_quad());
        const float4 inputs[2] = {scale_and_sums(summed[eight][0][index]),
                                  scale_and_sums(summed[eight][1][index])};
#pragma unroll
        for (int side = 0; side < 2; ++side) add_run(sums[eight][side], a[side], b, inputs, 16 * side, run);
      }
    }
  }

  __device__ static float4 scale_and_sums(const InputRun& run) {
    if constexpr (F != Format::blocks) return {__ldg(&run.scale), 0, 0, 0};
    return __ldg(reinterpret_cast<const float4*>(&run.scale));
  }

  __device__ void add_run(float (&sums)[4], const unsigned (&a)[4], uint2 b, const float4 (&inputs)[2],
                          int first_row, int run) const {
    // A sum that starts from these bits is a float as well, of 1.5 * 2^23 more than the sum. That saves a
    // conversion, which many GPUs do at a quarter of the speed or less.
    constexpr int kStart = 0x4B400000;
    const auto value_of = [](int dot) { return __int_as_float(dot) - 0x1.8p23F; };
    int dots[2][4] = {{kStart, kStart, kStart, kStart}, {kStart, kStart, kStart, kStart}};
    const bool in_halves = F == Format::blocks && scales_half_runs(p_.term.matrix.type);
    if (in_halves) {
      add_half_product(dots[0], a[0], a[1], b.x);
      add_half_product(dots[1], a[2], a[3], b.y);
    } else {
      add_product(dots[0], a, b.x, b.y);
    }
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const float4 weights = scales_and_offsets(first_row + quad_index() + i / 2 * 8, run);
      const float4& input = inputs[i % 2];
      float dot = weights.x * value_of(dots[0][i]);
      if (in_halves) {
        dot = fmaf(weights.y, value_of(dots[1][i]), dot);
        sums[i] = fmaf(-weights.w, input.z, fmaf(-weights.z, input.y, sums[i]));
      } else if (F == Format::blocks) {
        sums[i] = fmaf(-weights.z, input.w, sums[i]);
      }
      sums[i] = fmaf(input.x, dot, sums[i]);
    }
  }

  __device__ static void share(const Sums (&sums)[kTileInputs / 16]) {
#pragma unroll
    for (int eight = 0; eight < kTileInputs / 8; ++eight) {
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        sum_of(warp_index(), 8 * eight + 2 * index_in_quad() + i % 2, quad_index() + i / 2 * 8) =
            sums[eight / 2][eight % 2][i / 4][i % 4];
      }
    }
  }

  __device__ void write_outputs(int done) const {
    const int column = block_index() * outputs_ + lane_index();
    if (lane_index() >= outputs_ || column >= p_.out.width) return;
    for (int input = warp_index(); input < min(kTileInputs, length_ - done); input += kWarps) {
      const auto total = [&](const Term& term, int row) {
        float sum = bias_at(term.bias, matrix_row(column));
#pragma unroll
        for (int warp = 0; warp < kWarps; ++warp) sum += sum_of(warp, input, row);
        return sum;
      };
      const float value = apply(p_.function, total(p_.term, lane_index()),
                                is_gated() ? total(p_.factor, outputs_ + lane_index()) : 1);
      float& out = row_of(p_.out, input_row(done + input))[column];
      out = p_.accumulate ? out + value : value;
    }
  }

  const Product& p_;
  const InputRun* staged_;
  int list_;
  int length_;
  int runs_;     // in a row
  int outputs_;  // of a block
};

// The grid's x is the tile of the matrix, y the list, and z the first pass over it.
template <Format F>
__global__ void __launch_bounds__(kThreads, F == Format::blocks ? 1 : kTilesAProcessor)
    multiply_integers_kernel(const Product product, const InputRun* staged) {
  const int list = product.lists.experts != nullptr ? product.lists.experts[blockIdx.y] : 0;
  if (list >= 0) IntegerTile<F>(product, staged, list).run();
}

}  // namespace

cudaError_t multiply_integers(const Queue& queue, const Product& product, void* staged) {
  const Matrix& matrix = product.term.matrix;
  auto* runs = static_cast<InputRun*>(staged);
  const cudaError_t error =
      launch(queue, {blocks(product.in.count), kThreads, kSumChunks}, quantize_inputs_kernel, product.in,
             product.norm, runs, matrix.columns / kRun, matrix.format == Format::int4);
  if (error != cudaSuccess) return error;
  // Enough passes for a list of the mean length. A longer one takes its blocks round again.
  const int passes = divide_up(divide_up(product.in.count, product.lists.lists), kTileInputs);
  const int outputs = product.factor.matrix.values != nullptr ? kTileRows / 2 : kTileRows;
  return launch(queue,
                {blocks(divide_up(matrix.rows, outputs), product.lists.lists, std::min(passes, 1024)),
                 kThreads, kWarps * kWarpChunks},
                matrix.format == Format::blocks ? multiply_integers_kernel<Format::blocks>
                : matrix.format == Format::int8 ? multiply_integers_kernel<Format::int8>
                                                : multiply_integers_kernel<Format::int4>,
                product, runs);
}

}  // namespace nightbench::cuda
