#pragma once

// A step (one forward pass) lowered for one shape: the operations of engine/model/model.h, with buffers
// resolved and work cut into items for threads. For experts and routes, see docs/engines.md#adaptive-compute.

#include <optional>
#include <variant>

#include "engine/cpu/attention.h"
#include "engine/model/model.h"

namespace nightbench {

struct EmbedTask {
  Embed op;
  Rows out;
  Split rows;
};

struct NormalizeTask {
  Rows in, out;
  size_t width;
  const float* scale;
  const float* bias;
  Split rows;
};

struct QuantizeTask {
  Rows in;
  size_t width;
  Split rows;
};

struct ActivateTask {
  Rows in, factor, out;  // `factor` may be null
  size_t width;
  Split rows;
};

// Up to this many rows, each thread can cheaply prepare a product's input for itself.
inline constexpr size_t kFewRows = 8;

struct LinearTask {
  Product whole;
  Split rows, panels;
  std::optional<WeightId> first_expert;  // set if each row is a route: see Linear::by_expert
  // What a compiled plan has fused in, in the order that it runs.
  std::optional<NormalizeTask> normalize;
  bool quantizes = false;
  std::optional<Product> second;  // a gated MLP's up projection
  std::optional<ActivateTask> activate;
};

struct CacheWriteTask {
  Rows qkv;
  size_t layer;
  const float* query_scale;
  const float* key_scale;
  Split heads;  // over [rows, key heads]
};

struct AttendTask {
  AttentionCall call;
  size_t pass;
  std::optional<CacheWriteTask> write;  // fused in
};

struct KeepLastTask {
  Rows in, out;
  size_t width;
};

struct RouteTask {
  Rows scores, in, out;
  size_t sequences;
};

struct CombineTask {
  Rows in, out;
  size_t sequences;
};

// A task's items may run in any order and on any thread; all end before the next task starts.
struct Task {
  std::variant<EmbedTask, NormalizeTask, QuantizeTask, LinearTask, ActivateTask, CacheWriteTask, AttendTask,
               KeepLastTask, RouteTask, CombineTask>
      work;
  size_t items = 1;
};

}  // namespace nightbench
