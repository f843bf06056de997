#pragma once

// The kernels' arguments, and a function that queues each. Pointers are to device memory. Whatever changes
// from one token to the next is read from there too, so that a captured launch can be replayed.

#include <cuda_runtime_api.h>

#include <cstddef>
#include <cstdint>

#include "engine/model/blocks.h"

namespace nightbench::cuda {

enum class Format { f32, f16, bf16, int8, int4, blocks };

// As Activation of engine/model/config.h.
struct Function {
  enum class Kind { silu, gelu_tanh, sigmoid, soft_cap, clamped_swish, identity };
  Kind kind = Kind::identity;
  float limit = 0;
  float slope = 1;
};

inline constexpr int kLargestHead = 512;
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

// See engine/cuda/packed_rows.h. Any further experts' matrices follow.
struct Matrix {
  char* values = nullptr;
  uint16_t* scales = nullptr;
  int rows = 0;
  int columns = 0;  // with the padding
  int row_bytes = 0;
  Format format = Format::f32;
  WeightType type = WeightType::f32;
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
  const float* bias = nullptr;
};

// Lists of row numbers, made on the device. If `rows` is null, there is one list of all rows.
struct RowLists {
  const int* rows = nullptr;     // [all lists, longest]
  const int* lengths = nullptr;  // [all lists]
  // If set, list e is for expert e's matrix and bias. This has those with rows, and then -1.
  const int* experts = nullptr;
  int lists = 1;  // the most that can have rows
  int longest = 0;
};

// out = function(norm(in) * term) (* (norm(in) * factor)) (+ out)
struct Product {
  Rows in, out;
  Norm norm;
  Term term, factor;
  Function function{};
  bool accumulate = false;
  RowLists lists;
};

// How many rows one pass over the matrix serves: 0 if not even one fits in shared memory.
int rows_a_pass(const Queue& queue, Format format, int columns);
cudaError_t multiply_vectors(const Queue& queue, const Product& product);

// The conversions before and after a cuBLAS GEMM. cuBLAS gets quantized values as f16.
// `staged` takes [in.count, columns].
cudaError_t stage_inputs(const Queue& queue, Format format, Rows in, Norm norm, void* staged, int columns);
cudaError_t dequantize(const Queue& queue, Matrix matrix, void* halves);

// out = function(in + bias) (* (factor + factor_bias)). An `in` of width 1 stands for every column.
struct Finish {
  Rows in, out, factor;
  const float* bias = nullptr;
  const float* factor_bias = nullptr;
  Function function{};
};
cudaError_t finish(const Queue& queue, const Finish& finish);

// integer_products.cu. The matrix is quantized, and every row of `in` has been written, even if it is on no
// list. `staged` takes [in.count, columns] of two bytes.
cudaError_t multiply_integers(const Queue& queue, const Product& product, void* staged);

// attention.cu

// One layer's KV cache. Keys and values are [batch, kv_heads, capacity, head_stride], with position p at
// p % capacity.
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
  Cache prompt;  // if it has keys, it takes the whole prompt too
  Progress progress;
  Norm query_norm, key_norm, value_norm;
  bool has_only_queries = false;
  bool values_are_keys = false;
  const float* rotations = nullptr;  // [positions, pairs, cosine and sine]
  int pairs = 0;
};
cudaError_t append_to_cache(const Queue& queue, Format format, const Append& append);

struct Attention {
  Rows qkv, out;
  Cache cache;
  Progress progress;
  int attended = 0;
  int window = 0;
  float scale = 0;
  const float* sinks = nullptr;
  bool skips_behind_window = false;
  bool skips_future = false;
  int first_token = 0;  // of the step's tokens, those that this call serves
  int tokens = 0;
  float* scores = nullptr;    // [batch, heads, tokens, attended]; without it, scores never leave the chip
  float* partials = nullptr;  // [batch, heads, kMostSplits, head_stride + 2]
};
cudaError_t attend(const Queue& queue, Format format, const Attention& attention);

// rows.cu

cudaError_t embed(const Queue& queue, Progress progress, Matrix table, float scale, Matrix positions,
                  Rows out);

// As Normalize of engine/model/model.h.
struct Normalization {
  Rows in, out;
  Norm norm;
  int piece = 0;  // of a row, that is normalized by itself
  bool accumulate = false;
  const float* gain = nullptr;
};
cudaError_t normalize(const Queue& queue, const Normalization& normalization);
cudaError_t keep_last(const Queue& queue, Rows in, Rows out);
// Appends each sequence's most likely token, and ends the step.
cudaError_t choose_tokens(const Queue& queue, Rows logits, Progress progress);

// delta_net.cu: Convolve and DeltaRule of engine/model/model.h. A sequence with nothing filled starts from
// zeros.

struct Convolution {
  Rows in, out;
  Progress progress;
  const float* weights = nullptr;  // [taps, channels]
  int taps = 0;
  float* earlier = nullptr;  // [batch, taps - 1, channels]
  Function function{};
};
cudaError_t convolve(const Queue& queue, const Convolution& convolution);

struct Delta {
  Rows qkv, gates, out;
  Progress progress;
  const float* rates = nullptr;
  const float* rate_biases = nullptr;
  float* states = nullptr;  // [batch, value_heads, key_size, value_size]
  int key_heads = 0;
  int value_heads = 0;
  int key_size = 0;
  int value_size = 0;
  bool tiles_heads = false;
  float epsilon = 0;
};
cudaError_t apply_delta_rule(const Queue& queue, const Delta& delta);

// routing.cu: the choice of experts, and refinement's halting. See docs/engines.md#adaptive-compute.

struct Work {
  int passes, rows, experts, layer_experts;  // as in StepWork of engine/model/settings.h
};

// The sequences that are still refining.
struct Refining {
  int* active = nullptr;        // [batch]
  int* active_count = nullptr;  // [1]
  float* halting = nullptr;     // [batch] each sequence's summed halting probability; -1 once halted
};

// A row's routes are the rows from row * computed on, best first.
struct Routing {
  Progress progress;
  Work* work = nullptr;  // [capacity] by the position that a step starts at
  Refining refining{};   // null for a layer of the model, which routes every row
  int experts = 0;
  int kept = 0;      // experts whose outputs are added in, per row
  int computed = 0;  // experts that are run, per row
  bool renormalizes = true;
  const float* gains = nullptr;
  int* routes = nullptr;        // [experts, rows]
  int* route_counts = nullptr;  // [experts]; zero before route(), and again after combine()
  int* visited = nullptr;       // [experts], for RowLists::experts
  int* chosen = nullptr;        // [rows, computed]
  float* weights = nullptr;     // [rows, computed]
};

cudaError_t route(const Queue& queue, const Routing& routing, Rows scores, Rows in, Rows out);
cudaError_t combine(const Queue& queue, const Routing& routing, Rows in, Rows out, bool accumulate);
cudaError_t begin_refinement(const Queue& queue, Progress progress, Refining refining);
// Without `halting`, no sequence halts.
cudaError_t end_pass(const Queue& queue, Progress progress, Work* work, Refining refining, Rows halting,
                     float threshold);

// limits.cu. `sink` is one float, which keeps the compiler from dropping the work.

cudaError_t read_through(const Queue& queue, const void* memory, size_t bytes, float* sink);
cudaError_t multiply_add(const Queue& queue, int rounds, float* sink, double& operations);

}  // namespace nightbench::cuda
