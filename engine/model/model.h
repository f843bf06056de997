#pragma once

// A model as data: its weights, and one step (a forward pass over the new tokens) as a list of operations on
// buffers. An architecture is written once, in architectures.cpp; a back end only has to know the operations.
// For refinement and its halting, see config.h and docs/engines.md#adaptive-compute.

#include <compare>
#include <cstddef>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "engine/model/config.h"
#include "engine/model/weight.h"

namespace nightbench {

// Indexes into Model::buffers and Model::weights.
using BufferId = size_t;
using WeightId = size_t;

// Activations: [rows, width]. A route is one row's visit to one expert.
struct Buffer {
  enum class Extent {
    tokens,     // `routes` rows for each new token of each sequence
    sequences,  // a row for each sequence's last token
    routes,     // a row for each route of a refinement pass
  };
  size_t width = 0;
  Extent extent = Extent::tokens;
  size_t routes = 1;
};

// out = scale * table[token] (+ positions[position])
struct Embed {
  BufferId out;
  WeightId table;
  std::optional<WeightId> positions{};
  float scale = 1;
};

// out = (norm(in) (+ out)) (* gain). An RMS norm, or with a bias a layer norm. If `scale` is shorter than a
// row, each piece of that length is normalized by itself.
struct Normalize {
  BufferId in, out;
  WeightId scale;
  std::optional<WeightId> bias;
  float epsilon;
  bool accumulate = false;
  std::optional<WeightId> gain{};  // one number; only with `accumulate`
};

// out = in * matrix^T (+ bias) (+ out)
struct Linear {
  BufferId in, out;
  WeightId matrix;
  std::optional<WeightId> bias{};
  bool accumulate = false;
  bool by_expert = false;  // each row is a route of the last Route, and takes its expert's matrix and bias
  size_t column = 0;       // of `out`, from which it writes. The products before it have filled the rest
};

// out = activation(in) (* factor). With a factor, an `in` of width 1 stands for every column.
struct Activate {
  BufferId in, out;
  Activation activation;
  std::optional<BufferId> factor{};
  size_t factor_column = 0;
};

// One of the model's KV caches.
struct CacheId {
  size_t kind;   // in ModelConfig::attention
  size_t index;  // among that kind's caches
};

// `qkv` is [query heads | key heads | value heads]. Normalizes the heads that have scales, rotates the
// queries and keys if the model has rotary positions, and appends the keys and values to the cache.
struct CacheWrite {
  BufferId qkv;
  CacheId cache;
  std::optional<WeightId> query_scale{}, key_scale{}, value_scale{};
  bool has_only_queries = false;  // for a layer that shares another's cache
};

// Causal attention of the queries in `qkv` over the cache.
struct Attend {
  BufferId qkv, out;
  CacheId cache;
  std::optional<WeightId> sinks{};
};

// A causal convolution of each column over the tokens, and then the model's activation. `taps` is [taps,
// columns], the newest token's last. The inputs that the next step needs are kept for the delta net `layer`.
struct Convolve {
  BufferId in, out;
  WeightId taps;
  size_t layer;
};

// The gated delta rule. `qkv` is [query heads | key heads | value heads], and `gates` has a b and then an a
// for each value head. With q and k of unit length, each token changes a head's state S, [key_size,
// value_size]:
//   S *= exp(rate * softplus(a + rate_bias));  S += k (sigmoid(b) (v - k S));  out = q S / sqrt(key_size)
struct DeltaRule {
  BufferId qkv, gates, out;
  WeightId rate, rate_bias;
  size_t layer;
};
inline constexpr float kUnitLengthEpsilon = 1e-6F;

// Keeps each sequence's last token.
struct KeepLast {
  BufferId in, out;
};

// Chooses each row's best experts by its `scores`, weighted by a softmax, and copies its row of `in` to each
// of its routes.
struct Route {
  BufferId in, scores, out;
  std::optional<size_t> layer{};    // among those with experts; none in refinement
  std::optional<WeightId> gains{};  // of each expert's weight
};

// out = each row's kept routes, weighted (+ out)
struct Combine {
  BufferId in, out;
  bool accumulate = true;
};

using Operation = std::variant<Embed, Normalize, Linear, Activate, CacheWrite, Attend, Convolve, DeltaRule,
                               KeepLast, Route, Combine>;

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
  std::vector<std::string>
      unused_tensors;  // how the names start that a checkpoint may have beside its weights

  size_t parameters() const {
    size_t count = 0;
    for (const Weight& weight : weights) count += weight.parameters();
    return count;
  }
};

// Throws an `unsupported` error for a GGUF's tensor whose type the engine cannot read.
Model describe_model(const ModelConfig& config);

// All that a step's amount of work depends on. The cache position that the step writes to does not matter.
struct StepShape {
  size_t batch = 0;
  size_t tokens = 0;    // new tokens in each sequence: the prompt's length, or 1
  size_t attended = 0;  // cache positions that attention runs over, masked ones too
  size_t experts = 0;   // experts computed for each sequence, in refinement

  size_t rows(const Buffer& buffer) const {
    if (buffer.extent == Buffer::Extent::sequences) return batch;
    return batch * (buffer.extent == Buffer::Extent::tokens ? tokens * buffer.routes : experts);
  }
  auto operator<=>(const StepShape&) const = default;
};

}  // namespace nightbench
