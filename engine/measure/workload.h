#pragma once

#include <functional>

#include "core/events.h"
#include "engine/backend.h"

namespace nightbench {

using Emit = std::function<void(const Event&)>;

// A model's config and a job's parameters, checked to be runnable together. It holds no weights.
struct Workload {
  Workload(Path model_path, Params complete);

  Path path;  // a folder of safetensors, or a GGUF
  Params params;
  KnownParams known;  // `params`, each in its own type
  Model model;
  Settings settings;
  size_t new_tokens;
};

// Throws an out-of-memory error, before anything large is allocated, if the weights and a session cannot fit.
std::unique_ptr<LoadedModel> load_within_memory(Backend& backend, const Workload& workload);

// What the back end computes in, with the types that the model's own files give its weights.
NumberTypes number_types(const Backend& backend, const Workload& workload);

// Returns the prompt of one sequence. It depends only on these arguments, on any engine and batch size.
std::vector<Token> seeded_tokens(uint64_t seed, size_t sequence, size_t count, size_t vocabulary);

// Resets the session, feeds every sequence `tokens` (prompt_len at once, then one by one), and returns the
// last sequence's logits.
std::vector<double> logits_after(Session& session, const Settings& settings, std::span<const Token> tokens);

void emit_limits(const DeviceLimits& limits, const Emit& emit);

Code describe_engine(const Backend& backend);

}  // namespace nightbench
