#pragma once

// A step (one forward pass) lowered for one shape: the operations of engine/model/model.h, with buffers
// resolved and work cut into items for threads.

#include <optional>
#include <variant>

#include "engine/cpu/attention.h"
#include "engine/cpu/delta_net.h"
#include "engine/model/settings.h"

namespace nightbench {

struct EmbedTask {
  Embed op;
  Rows out;
  Split rows;
};

struct NormalizeTask {
  Rows in, out;
  size_t width;
  size_t piece;  // of a row, that is normalized by itself
  const float* scale;
  const float* bias;
  float epsilon;
  bool accumulate;
  float gain;
  Split rows;
};

struct QuantizeTask {
  Rows in;
  size_t width;
  RoundInputs kernel;
  Split rows;
};

struct ActivateTask {
  Rows in, factor, out;  // `factor` may be null
  size_t width;
  Activation activation;
  bool broadcasts;  // `in` has one column
  Split rows;
};

// Up to this many rows, each thread can cheaply prepare a product's input for itself.
inline constexpr size_t kFewRows = 8;
// From this many rows for each matrix, it pays to requantize its weights, or to lay them out for a matrix
// unit.
inline constexpr size_t kManyRows = 16;
static_assert(kManyRows > kFewRows);

// These rows' slice of the inputs stays in the second-level cache while the panels pass over it.
inline constexpr size_t kBlockRows = 288;

struct LinearTask {
  Product whole;
  Split rows, panels;
  // Set if each row is a route. The items are then [visited experts, panels].
  std::optional<Linear> by_expert;
  // What is fused in, in the order that it runs.
  std::optional<NormalizeTask> normalize;
  bool quantizes = false;
  std::optional<Product> second;  // a gated MLP's up projection
  std::optional<ActivateTask> activate;
};

struct CacheWriteTask {
  size_t kind;
  AttentionCall call;
  HeadNorms norms;
  bool has_only_queries;
  Split heads;  // over [rows, key heads]
};

struct AttendTask {
  size_t kind;
  AttentionCall call;
  size_t pass;
  std::optional<CacheWriteTask> write;  // fused in
};

struct KeepLastTask {
  Rows in, out;
  size_t width;
};

struct RouteTask {
  RouteRule rule;
  std::optional<size_t> layer;
  Rows scores;
  const float* gains;
  size_t rows;
};

struct SpreadTask {
  Rows in, out;
  Split rows;
};

struct CombineTask {
  Rows in, out;
  bool accumulate;
  Split rows;
};

// A task's items may run in any order and on any thread; all end before the next task starts.
struct Task {
  std::variant<EmbedTask, NormalizeTask, QuantizeTask, LinearTask, ActivateTask, CacheWriteTask, AttendTask,
               ConvolveCall, DeltaCall, KeepLastTask, RouteTask, SpreadTask, CombineTask>
      work;
  size_t items = 1;
};

}  // namespace nightbench
