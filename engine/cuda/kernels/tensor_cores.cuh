#pragma once

// Products of small matrices that a warp holds in its registers, on every GPU that the engine runs on.
//
// A quad is four neighbouring lanes, and a word is two 16-bit values or four bytes. Lane `m` of quad `q`
// holds:
//   of A, 16 rows of 8 words:     word m of row q, and of row q + 8; then word m + 4 of both
//   of B, 8 columns of 8 words:   words m and m + 4 of column q
//   of the sums, 16 rows by 8:    columns 2m and 2m + 1 of row q, and then of row q + 8

#include "engine/cuda/kernels/blocks.cuh"
#include "engine/cuda/kernels/instructions.cuh"

namespace nightbench::cuda {

inline constexpr int kQuad = 4;

__device__ inline int quad_index() { return lane_index() / kQuad; }
__device__ inline int index_in_quad() { return lane_index() % kQuad; }

// A tile in shared memory, of rows of `Chunks`. Each row has its chunks in another order, so that the same
// chunk of eight neighbouring rows lies in eight different banks.
template <int Chunks>
struct SharedTile {
  static_assert(Chunks % 8 == 0);

  __device__ uint4* at(int row, int chunk) const { return start + row * Chunks + (chunk ^ (row & 7)); }
  // The tile that starts there. Both are multiples of 8. Constants that go through here stay out of the
  // exclusive or, and so become an instruction's offset instead of one more address in a register.
  __device__ SharedTile from(int row, int chunk = 0) const { return {start + row * Chunks + chunk}; }

  // Each takes 16 rows from `row` on, a multiple of 8, and two chunks from `chunk` on.
  __device__ void load_a(unsigned (&a)[4], int row, int chunk) const {
    ptx::ldmatrix_x4(a, from(row, chunk / 8 * 8).at(lane_index() % 16, chunk % 8 + lane_index() / 16));
  }
  // Two of B, whose columns are the first eight rows and the second.
  __device__ void load_b_from_rows(unsigned (&b)[4], int row, int chunk) const {
    const int own_row = lane_index() % 8 + lane_index() / 16 * 8;
    ptx::ldmatrix_x4(b, from(row, chunk / 8 * 8).at(own_row, chunk % 8 + lane_index() / 8 % 2));
  }
  // Two of B, whose columns are those of the first chunk and of the second, in 16 bits.
  __device__ void load_b_from_columns(unsigned (&b)[4], int row, int chunk) const {
    ptx::ldmatrix_x4_trans(b, from(row, chunk / 8 * 8).at(lane_index() % 16, chunk % 8 + lane_index() / 16));
  }

  uint4* start;
};

// On sm_75 the format must be f16.
template <Format F>
__device__ inline void add_product(float (&sums)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
  if constexpr (F == Format::bf16) {
    ptx::mma_m16n8k16_bf16(sums, a, b0, b1);
  } else if (ptx::has_sm80()) {
    ptx::mma_m16n8k16_f16(sums, a, b0, b1);
  } else {
    ptx::mma_m16n8k8_f16(sums, a[0], a[1], b0);
    ptx::mma_m16n8k8_f16(sums, a[2], a[3], b1);
  }
}

// Of signed bytes, over four of the eight words.
__device__ inline void add_half_product(int (&sums)[4], unsigned a0, unsigned a1, unsigned b) {
  if (ptx::has_sm80()) {
    ptx::mma_m16n8k16_s8(sums, a0, a1, b);
  } else {
    ptx::mma_m8n8k16_s8(sums[0], sums[1], a0, b);
    ptx::mma_m8n8k16_s8(sums[2], sums[3], a1, b);
  }
}

__device__ inline void add_product(int (&sums)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
  if (ptx::has_sm80()) {
    ptx::mma_m16n8k32_s8(sums, a, b0, b1);
  } else {
    add_half_product(sums, a[0], a[1], b0);
    add_half_product(sums, a[2], a[3], b1);
  }
}

// The chunk, or else zeros, has arrived once this thread has called finish_copies().
__device__ inline void start_copy(uint4* shared, const uint4* global, bool exists) {
  if (ptx::has_sm80()) {
    ptx::cp_async(shared, global, exists ? 16 : 0);
  } else {
    *shared = exists ? __ldg(global) : uint4{};
  }
}

__device__ inline void finish_copies() {
  if (ptx::has_sm80()) ptx::cp_async_wait_all();
}

}  // namespace nightbench::cuda
