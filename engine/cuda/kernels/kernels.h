#pragma once

// The kernels' arguments, and a function that queues each. Pointers are to device memory. Whatever changes
// from one token to the next is read from there too, so that a captured launch can be replayed.

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

namespace nightbench::cuda {

enum class Format { f32, f16, bf16, int8, int4 };
enum class Function { identity, silu, gelu_tanh };

inline constexpr int kLargestHead = 256;
inline constexpr int kMostSplits = 64;

struct Queue {
  cudaStream_t stream = nullptr;
  int processors = 0;
  size_t shared_limit = 0;  // the most that one block can ask for
};

// Activations. Each row is 16-byte aligned.
struct Rows {
  float* data = nullptr;
  int count = 0;
  int width = 0;
  int stride = 0;
};

// See engine/model/packed_rows.h.
struct Matrix {
  char* values = nullptr;
  uint16_t* scales = nullptr;
  int rows = 0;
  int columns = 0;  // with the padding
};

// An RMS norm, or with a `bias` a layer norm. With no `scale`, nothing is normalized.
struct Norm {
  const float* scale = nullptr;
  const float* bias = nullptr;
  float epsilon = 0;
};

// Each sequence's tokens and position. A step is one forward pass.
struct Progress {
  int* tokens = nullptr;  // [capacity + 1, batch]
  int* filled = nullptr;  // [batch] positions in the cache, before this step
  int batch = 0;
  int added = 0;  // tokens per sequence, in this step
};

// products.cu

struct Term {
  Matrix matrix;
  const Matrix* experts = nullptr;  // if set, list i takes experts[i] instead
  const float* bias = nullptr;
};

// Lists of row numbers, made on the device. If `rows` is null, there is one list of all rows.
struct RowLists {
  const int* rows = nullptr;     // [lists, longest]
  const int* lengths = nullptr;  // [lists]
  int lists = 1;
  int longest = 0;
};

// out = function(norm(in) * term) (* (norm(in) * factor)) (+ out)
struct Product {
  Rows in, out;
  Norm norm;
  Term term, factor;
  Function function = Function::identity;
  bool accumulate = false;
  RowLists lists;
};

// How many rows one pass over the matrix serves: 0 if not even one fits in shared memory.
int rows_a_pass(const Queue& queue, Format format, int columns);
cudaError_t multiply_vectors(const Queue& queue, Format format, const Product& product);

// The conversions before and after a cuBLAS GEMM. cuBLAS gets quantized values as f16.
// `staged` takes [in.count, columns].
cudaError_t stage_inputs(const Queue& queue, Format format, Rows in, Norm norm, void* staged, int columns);
cudaError_t dequantize(const Queue& queue, Format format, Matrix matrix, void* halves);

// out = function(in + bias) (* (factor + factor_bias))
struct Finish {
  Rows in, out, factor;
  const float* bias = nullptr;
  const float* factor_bias = nullptr;
  Function function = Function::identity;
};
cudaError_t finish(const Queue& queue, const Finish& finish);

// attention.cu

// One layer's KV cache. Keys and values are [batch, kv_heads, capacity, head_stride].
struct Cache {
  char* keys = nullptr;
  char* values = nullptr;
  int capacity = 0;
  int heads = 0;
  int kv_heads = 0;
  int head_size = 0;
  int head_stride = 0;  // a multiple of 8; the padding is zero
};

struct Append {
  Rows qkv;
  Cache cache;
  Progress progress;
  Norm query_norm, key_norm;
  const float* rotations = nullptr;  // [capacity, head_size / 2, cosine and sine]
};
cudaError_t append_to_cache(const Queue& queue, Format format, const Append& append);

struct Attention {
  Rows qkv, out;
  Cache cache;
  Progress progress;
  int attended = 0;
  int window = 0;
  bool skips_behind_window = false;
  bool skips_future = false;
  int first_token = 0;  // of the step's tokens, those that this call serves
  int tokens = 0;
  float* scores = nullptr;    // [batch, heads, tokens, attended]; without it, scores never leave the chip
  float* partials = nullptr;  // [batch, heads, kMostSplits, head_stride + 2]
};
cudaError_t attend(const Queue& queue, Format format, const Attention& attention);

// rows.cu

cudaError_t embed(const Queue& queue, Format format, Progress progress, Matrix table, Matrix positions,
                  Rows out);
cudaError_t normalize(const Queue& queue, Rows in, Norm norm, Rows out);
cudaError_t keep_last(const Queue& queue, Rows in, Rows out);
// Appends each sequence's most likely token, and ends the step.
cudaError_t choose_tokens(const Queue& queue, Rows logits, Progress progress);

// routing.cu: refinement's choice of experts, and its halting. See docs/engines.md#adaptive-compute.

struct Work {
  int passes, rows, experts;  // as in RefinementWork of engine/model/settings.h
};

// A sequence's routes are the rows from sequence * computed on, best first.
struct Routing {
  Progress progress;
  int experts = 0;
  int kept = 0;                 // experts whose outputs are added in, per sequence
  int computed = 0;             // experts that are run, per sequence
  int* active = nullptr;        // [batch] the sequences that have not halted
  int* active_count = nullptr;  // [1]
  float* halting = nullptr;     // [batch] each sequence's summed halting probability; -1 once halted
  int* routes = nullptr;        // [experts, batch]
  int* route_counts = nullptr;  // [experts]
  float* route_scores = nullptr;
  Work* work = nullptr;  // [capacity] by the position that a step starts at
};

cudaError_t begin_refinement(const Queue& queue, const Routing& routing);
cudaError_t route(const Queue& queue, const Routing& routing, Rows scores, Rows in, Rows out);
cudaError_t combine(const Queue& queue, const Routing& routing, Rows in, Rows out);
// Without `halting`, no sequence halts.
cudaError_t end_pass(const Queue& queue, const Routing& routing, Rows halting, float threshold);

// limits.cu. `sink` is one float, which keeps the compiler from dropping the work.

cudaError_t read_through(const Queue& queue, const void* memory, size_t bytes, float* sink);
cudaError_t multiply_add(const Queue& queue, int rounds, float* sink, double& operations);

}  // namespace nightbench::cuda
