#pragma once

// The oracle: plain loops in double precision over one whole sequence, with no cache, batch, tile or thread.

#include <limits>
#include <span>
#include <vector>

#include "engine/backend.h"

namespace nightbench {

struct ReferenceLogits {
  std::vector<double> logits;
  // How close refinement (docs/engines.md#adaptive-compute) came to choosing a different expert, or halting
  // at a different pass. If this is within a back end's rounding error, its logits may rightly differ.
  double margin = std::numeric_limits<double>::infinity();
};

// Returns the logits after each of tokens[first], tokens[first + 1] and so on. Matrices, keys and values are
// rounded to the settings' precision, and with `integer_inputs` each product's inputs are quantized, so that
// any difference from a back end is its kernels' own error.
std::vector<ReferenceLogits> reference_logits(const Model& model, const WeightFiles& files,
                                              const Settings& settings, std::span<const Token> tokens,
                                              size_t first, bool integer_inputs = false);

}  // namespace nightbench
