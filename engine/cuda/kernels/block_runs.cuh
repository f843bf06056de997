#pragma once

// Reading a matrix of Format::blocks, a run at a time.

#include <type_traits>

#include "engine/cuda/kernels/blocks.cuh"

namespace nightbench::cuda {

inline constexpr int kRun = 32;  // quantized values that share a scale

template <WeightType Type>
using BlockType = std::integral_constant<WeightType, Type>;

// Calls `body` with a type of Format::blocks as a constant.
template <class Body>
__device__ inline void with_block_type(WeightType type, Body body) {
  switch (type) {
    case WeightType::q4_1: return body(BlockType<WeightType::q4_1>{});
    case WeightType::q5_0: return body(BlockType<WeightType::q5_0>{});
    case WeightType::q5_1: return body(BlockType<WeightType::q5_1>{});
    case WeightType::q2_k: return body(BlockType<WeightType::q2_k>{});
    case WeightType::q3_k: return body(BlockType<WeightType::q3_k>{});
    case WeightType::q4_k: return body(BlockType<WeightType::q4_k>{});
    case WeightType::q5_k: return body(BlockType<WeightType::q5_k>{});
    case WeightType::q6_k: return body(BlockType<WeightType::q6_k>{});
    case WeightType::iq4_nl: return body(BlockType<WeightType::iq4_nl>{});
    case WeightType::iq4_xs: return body(BlockType<WeightType::iq4_xs>{});
    case WeightType::mxfp4: return body(BlockType<WeightType::mxfp4>{});
    // Not a default, so that the compiler names a new type that is missing here.
    case WeightType::f32:
    case WeightType::f16:
    case WeightType::bf16:
    case WeightType::q8_0:
    case WeightType::q4_0: __builtin_unreachable();
  }
}

// `Count` bits of each of 32 bytes, from bit `shift` on, are added to the levels at bit `To`.
template <bool IsAligned, int Count, int To>
__device__ inline void add_bits(Run& run, const char* bytes, unsigned shift) {
  unsigned words[9];
  if constexpr (IsAligned) {
#pragma unroll
    for (int i = 0; i < 8; i += 4) {
      const uint4 chunk = __ldg(reinterpret_cast<const uint4*>(bytes) + i / 4);
      words[i] = chunk.x;
      words[i + 1] = chunk.y;
      words[i + 2] = chunk.z;
      words[i + 3] = chunk.w;
    }
    words[8] = 0;
  } else {
    // The words around them, which reach no further than the block and the one before it.
    const auto before = static_cast<unsigned>(reinterpret_cast<size_t>(bytes) % 4);
#pragma unroll
    for (int i = 0; i < 9; ++i) words[i] = __ldg(reinterpret_cast<const unsigned*>(bytes - before) + i);
    shift += 8 * before;
  }
#pragma unroll
  for (int i = 0; i < 8; ++i)
    run.levels[i] |= (__funnelshift_r(words[i], words[i + 1], shift) & ((1U << Count) - 1) * 0x01010101)
                     << To;
}

// read_run() loads a block byte by byte, so for the types that most files are made of it gives only the
// scales.
template <WeightType Type>
__device__ inline Run run_of(const Matrix& matrix, int row, int index) {
  constexpr BlockLayout kLayout = block_layout(Type);
  constexpr unsigned kRuns = kLayout.weights / kRun;
  const unsigned r = static_cast<unsigned>(index) % kRuns;
  const char* block = matrix.values + static_cast<size_t>(row) * matrix.row_bytes +
                      static_cast<unsigned>(index) / kRuns * kLayout.bytes;
  Run run = read_run(Type, block, r);
  if constexpr (Type == WeightType::q4_k || Type == WeightType::q5_k || Type == WeightType::q6_k) {
#pragma unroll
    for (uint32_t& levels : run.levels) levels = 0;
  }
  if constexpr (Type == WeightType::q4_k) {
    add_bits<true, 4, 0>(run, block + 16 + r / 2 * 32, r % 2 * 4);
  } else if constexpr (Type == WeightType::q5_k) {
    add_bits<true, 4, 0>(run, block + 48 + r / 2 * 32, r % 2 * 4);
    add_bits<true, 1, 4>(run, block + 16, r);
  } else if constexpr (Type == WeightType::q6_k) {
    add_bits<false, 4, 0>(run, block + r / 4 * 64 + r % 2 * 32, r / 2 % 2 * 4);
    add_bits<false, 2, 4>(run, block + 128 + r / 4 * 32, r % 4 * 2);
    // Each byte less 32, with no borrow from its neighbour.
#pragma unroll
    for (uint32_t& levels : run.levels) levels = (levels + 0x60606060) ^ 0x80808080;
  }
  return run;
}

__device__ inline Run run_of(const Matrix& matrix, int row, int index) {
  Run run;
  with_block_type(matrix.type, [&](auto type) { run = run_of<decltype(type)::value>(matrix, row, index); });
  return run;
}

}  // namespace nightbench::cuda
