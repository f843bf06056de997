// The engine's own kernels, for the host's compiler.

#include "engine/cuda/kernels/attention.cu"
#include "engine/cuda/kernels/delta_net.cu"
#include "engine/cuda/kernels/integer_products.cu"
#include "engine/cuda/kernels/limits.cu"
#include "engine/cuda/kernels/products.cu"
#include "engine/cuda/kernels/prompt_attention.cu"
#include "engine/cuda/kernels/routing.cu"
#include "engine/cuda/kernels/rows.cu"
