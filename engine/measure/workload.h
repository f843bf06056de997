#pragma once

#include <functional>

#include "core/events.h"
#include "engine/backend.h"

namespace nightbench {

using Emit = std::function<void(const Event&)>;

// A model's folder and a job's parameters, read and found possible. It holds no weights.
struct Workload {
  Workload(Path model_folder, Params complete);

  Path folder;
  Params params;
  KnownParams known;  // the same, typed
  Model model;
  Settings settings;
  size_t new_tokens;
};

// Throws an out-of-memory error, before anything large is allocated, if the weights and a session cannot fit.
std::unique_ptr<LoadedModel> load_within_memory(Backend& backend, const Workload& workload);

// One sequence of the prompt. It depends on nothing but these arguments, on any engine and at any batch size.
std::vector<Token> seeded_tokens(uint64_t seed, size_t sequence, size_t count, size_t vocabulary);

// From an empty cache, feeds every sequence of the batch these tokens: prompt_len at once, then one by one.
std::vector<double> logits_after(Session& session, const Settings& settings, std::span<const Token> tokens);

void emit_limits(const DeviceLimits& limits, const Emit& emit);

Code describe_engine(const Backend& backend);

}  // namespace nightbench
