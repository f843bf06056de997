#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/engine.h"

namespace nightbench {

// The values of known_parameters() for one point, each in its own type. Code that acts on a job reads these,
// and not the map of names. docs/sweeps.md says what each means.
struct KnownParams {
  // Those that `params` lacks get their defaults. Throws an input error for a value of the wrong type.
  explicit KnownParams(const Params& params);

  const EngineDescriptor* engine;  // never null
  std::optional<std::string> model;
  Device device;
  Precision precision;
  size_t batch;
  size_t prompt_len;
  size_t new_tokens;
  AttentionKernel attn_backend;
  size_t max_sequence_len;
  bool dynamic;
  size_t dynamic_length_multiplier;
  bool compile;
  std::vector<size_t> decode_steps;
  Policy policy;  // this and the next two: see docs/engines.md#adaptive-compute
  size_t budget;
  std::optional<size_t> forced_k;
  std::optional<size_t> threads;  // none is `auto`
  uint64_t seed;
  std::optional<size_t> warmup;  // none is `auto`
  size_t repeats;
  std::vector<std::string> command;
  std::optional<std::string> repo;
  std::vector<std::vector<std::string>> build;
};

}  // namespace nightbench
