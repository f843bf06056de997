#pragma once

// The PTX instructions that CUDA C++ has no name for, one function each. The emulator brings its own.
// Operands are in the order of the PTX manual, and a whole warp must call those for matrices.

#include <cuda_runtime.h>

#ifdef __CUDACC__

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800
#define NIGHTBENCH_FROM_SM80(...) __VA_ARGS__
#else
#define NIGHTBENCH_FROM_SM80(...)
#endif

namespace nightbench::ptx {

__device__ inline bool has_sm80() { return false NIGHTBENCH_FROM_SM80(|| true); }

__device__ inline unsigned shared_address(const uint4* chunk) {
  return static_cast<unsigned>(__cvta_generic_to_shared(chunk));
}

__device__ inline void mma_m16n8k8_f16(float (&c)[4], unsigned a0, unsigned a1, unsigned b) {
  asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};"
               : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
               : "r"(a0), "r"(a1), "r"(b));
}

__device__ inline void mma_m8n8k16_s8(int& c0, int& c1, unsigned a, unsigned b) {
  asm volatile("mma.sync.aligned.m8n8k16.row.col.s32.s8.s8.s32 {%0,%1}, {%2}, {%3}, {%0,%1};"
               : "+r"(c0), "+r"(c1)
               : "r"(a), "r"(b));
}

__device__ inline void ldmatrix_x4(unsigned (&r)[4], const uint4* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
               : "r"(shared_address(row))
               : "memory");
}

__device__ inline void ldmatrix_x4_trans(unsigned (&r)[4], const uint4* row) {
  asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0,%1,%2,%3}, [%4];"
               : "=r"(r[0]), "=r"(r[1]), "=r"(r[2]), "=r"(r[3])
               : "r"(shared_address(row))
               : "memory");
}

// The rest need has_sm80().

__device__ inline void mma_m16n8k16_f16(float (&c)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
  NIGHTBENCH_FROM_SM80(asm volatile(
      "mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
      "{%0,%1,%2,%3};" : "+f"(c[0]),
      "+f"(c[1]), "+f"(c[2]), "+f"(c[3]) : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1)));
}

__device__ inline void mma_m16n8k16_bf16(float (&c)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
  if (!has_sm80()) __trap();  // code for sm_75 may be run on a later GPU, which is allowed bf16
  NIGHTBENCH_FROM_SM80(asm volatile(
      "mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
      "{%0,%1,%2,%3};" : "+f"(c[0]),
      "+f"(c[1]), "+f"(c[2]), "+f"(c[3]) : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1)));
}

__device__ inline void mma_m16n8k16_s8(int (&c)[4], unsigned a0, unsigned a1, unsigned b) {
  NIGHTBENCH_FROM_SM80(asm volatile(
      "mma.sync.aligned.m16n8k16.row.col.s32.s8.s8.s32 {%0,%1,%2,%3}, {%4,%5}, {%6}, {%0,%1,%2,%3};" : "+r"(
          c[0]),
      "+r"(c[1]), "+r"(c[2]), "+r"(c[3]) : "r"(a0), "r"(a1), "r"(b)));
}

__device__ inline void mma_m16n8k32_s8(int (&c)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
  NIGHTBENCH_FROM_SM80(asm volatile(
      "mma.sync.aligned.m16n8k32.row.col.s32.s8.s8.s32 {%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, "
      "{%0,%1,%2,%3};" : "+r"(c[0]),
      "+r"(c[1]), "+r"(c[2]), "+r"(c[3]) : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1)));
}

// Copies `bytes`, 0 or 16, and fills the rest of the chunk with zeros.
__device__ inline void cp_async(uint4* shared, const uint4* global, int bytes) {
  NIGHTBENCH_FROM_SM80(
      asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" : : "r"(shared_address(shared)),
                   "l"(__cvta_generic_to_global(global)), "r"(bytes) : "memory"));
}

__device__ inline void cp_async_wait_all() {
  NIGHTBENCH_FROM_SM80(asm volatile("cp.async.wait_all;" : : : "memory"));
}

}  // namespace nightbench::ptx

#endif
