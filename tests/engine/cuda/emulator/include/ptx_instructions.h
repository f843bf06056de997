#pragma once

// What engine/cuda/kernels/instructions.cuh defines for nvcc. instructions.cpp implements it.

#include <vector_types.h>

namespace nightbench::ptx {

bool has_sm80();

void mma_m16n8k8_f16(float (&c)[4], unsigned a0, unsigned a1, unsigned b);
void mma_m8n8k16_s8(int& c0, int& c1, unsigned a, unsigned b);
void ldmatrix_x4(unsigned (&r)[4], const uint4* row);
void ldmatrix_x4_trans(unsigned (&r)[4], const uint4* row);

void mma_m16n8k16_f16(float (&c)[4], const unsigned (&a)[4], unsigned b0, unsigned b1);
void mma_m16n8k16_bf16(float (&c)[4], const unsigned (&a)[4], unsigned b0, unsigned b1);
void mma_m16n8k16_s8(int (&c)[4], unsigned a0, unsigned a1, unsigned b);
void mma_m16n8k32_s8(int (&c)[4], const unsigned (&a)[4], unsigned b0, unsigned b1);
void cp_async(uint4* shared, const uint4* global, int bytes);
void cp_async_wait_all();

}  // namespace nightbench::ptx
