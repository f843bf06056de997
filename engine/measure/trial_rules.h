#pragma once

#include <functional>

#include <algorithm>
#include <cmath>
#include "engine/measure/workload.h"

namespace nightbench {

// The one definition of a trial: its prompt, its warm-ups and repeats, and what makes it `unsteady` or
// `wrong_output`. The native engine and every Python framework are measured by these functions.

struct GenerationRequest {
  std::span<const Token> prompt;  // [batch, prompt_len]
  size_t steps = 0;               // how many tokens to generate for each sequence
  bool is_warmup = false;
  bool is_whole = true;  // false for the shorter generations that `decode_steps` asks for
};

struct TimedGeneration {
  std::vector<Seconds> token_times;  // [steps], from the generation's start
  std::vector<Token> tokens;         // [steps, batch]
  bool logits_are_finite = true;     // checked at the last step only
};

// Runs one greedy generation from an empty cache.
using Generate = std::function<TimedGeneration(const GenerationRequest&)>;

struct TrialOutput {
  std::vector<Token> prompt;
  std::vector<Token> tokens;  // of the first generation, which every later generation must repeat
  std::string fault;          // why the output is wrong, if it is
};

// Runs the warm-ups and measured generations. Each one's event is emitted outside the timed part.
TrialOutput run_generations(const KnownParams& params, size_t vocabulary, const Generate& generate,
                            const Emit& emit);

// Emits the hash of the tokens, and the fingerprint if it is not empty. If the output has a fault or the
// fingerprint is not finite, it emits `wrong_output` instead and returns false.
bool report_output(const TrialOutput& output, const std::vector<double>& fingerprint, const Emit& emit);

bool all_finite(const auto& values) {
  return std::ranges::all_of(values, [](auto value) { return std::isfinite(value); });
}

}  // namespace nightbench
