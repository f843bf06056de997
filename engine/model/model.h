#pragma once

// A model as data: its weights, and one step (a forward pass over the new tokens) as a list of operations on
// buffers. An architecture is written once, in architectures.cpp; a back end only has to know the operations.
// Experts, routes and halting belong to refinement: see config.h and docs/engines.md#adaptive-compute.

#include <compare>
#include <cstddef>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "engine/model/config.h"

namespace nightbench {

// Indexes into Model::buffers and Model::weights.
using BufferId = size_t;
using WeightId = size_t;

// One tensor of the checkpoint.
struct WeightPart {
  std::string tensor;
  size_t rows = 0;
};

// A [rows, columns] weight. Its parts are stacked, which is how q, k and v become one matrix product.
struct Weight {
  enum class Kind {
    matrix,             // one row for each output
    transposed_matrix,  // the same, but stored as [columns, rows]
    scale,              // a norm's gain; one column
    bias,               // one column
  };
  Kind kind = Kind::matrix;
  std::vector<WeightPart> parts;
  size_t rows = 0;
  size_t columns = 1;

  bool is_matrix() const { return kind == Kind::matrix || kind == Kind::transposed_matrix; }
  std::vector<size_t> stored_shape(const WeightPart& part) const;
};

// Activations: [rows, width].
struct Buffer {
  enum class Extent {
    tokens,     // a row for each new token of each sequence
    sequences,  // a row for each sequence's last token
    routes,     // a row for each route: one sequence's visit to one expert
  };
  size_t width = 0;
  Extent extent = Extent::tokens;
};

// out = table[token] (+ positions[position])
struct Embed {
  BufferId out;
  WeightId table;
  std::optional<WeightId> positions;
};

// RMS norm; with a bias, layer norm.
struct Normalize {
  BufferId in, out;
  WeightId scale;
  std::optional<WeightId> bias;
};

// out = in * matrix^T (+ bias) (+ out)
struct Linear {
  BufferId in, out;
  WeightId matrix;
  std::optional<WeightId> bias;
  bool accumulate = false;
  bool by_expert = false;  // each row is a route; a row for expert e uses the weight `matrix + e`
};

// out = f(in) (* factor)
struct Activate {
  BufferId in, out;
  std::optional<BufferId> factor;
};

// `qkv` is [query heads | key heads | value heads]. Normalizes each query and key head if there are scales,
// rotates them if the model has rotary positions, and appends the keys and values to the layer's cache.
struct CacheWrite {
  BufferId qkv;
  size_t layer;
  std::optional<WeightId> query_scale, key_scale;
};

// Causal attention of the queries in `qkv` over the layer's cache.
struct Attend {
  BufferId qkv, out;
  size_t layer;
};

// Keeps each sequence's last token.
struct KeepLast {
  BufferId in, out;
};

// Chooses each sequence's best experts by its row of `scores`, weighted by a softmax over those that are
// kept, and copies its row of `in` to each of its routes.
struct Route {
  BufferId in, scores, out;
};

// out += each sequence's kept routes, weighted.
struct Combine {
  BufferId in, out;
};

using Operation =
    std::variant<Embed, Normalize, Linear, Activate, CacheWrite, Attend, KeepLast, Route, Combine>;

// After a step, a policy runs `pass` over each sequence's state up to `budget` times, and then `finish`,
// which corrects the logits. Under `controller` a sequence stops once the sigmoids of its `halting` add up to
// the config's threshold. Nothing here touches the KV cache.
struct Refinement {
  std::vector<Operation> pass;
  std::vector<Operation> finish;
  BufferId state = 0;
  BufferId halting = 0;
};

struct Model {
  ModelConfig config;
  std::vector<Weight> weights;
  std::vector<Buffer> buffers;
  std::vector<Operation> step;
  Refinement refinement;  // empty unless the config has the block
  BufferId logits = 0;
};

Model describe_model(const ModelConfig& config);

// All that a step's amount of work depends on. The cache position that the step writes to does not matter.
struct StepShape {
  size_t batch = 0;
  size_t tokens = 0;    // new tokens in each sequence: the prompt's length, or 1
  size_t attended = 0;  // cache positions that attention runs over, masked ones too
  size_t experts = 0;   // experts computed for each sequence

  size_t rows(const Buffer& buffer) const {
    if (buffer.extent == Buffer::Extent::sequences) return batch;
    return batch * (buffer.extent == Buffer::Extent::tokens ? tokens : experts);
  }
  auto operator<=>(const StepShape&) const = default;
};

}  // namespace nightbench
