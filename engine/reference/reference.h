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
  // How far the worst of the followed experts scores below one that was passed over, as a share of the
  // scores' root mean square. It is the same for all positions.
  double misrouting = 0;
};

// What the reference takes over from a back end, so that any difference is the back end's own error.
struct Imitation {
  bool integer_inputs = false;  // a product with a quantized matrix has its inputs quantized
  // [layer with experts][token, kept]. Where two experts score nearly alike, either is right.
  std::vector<std::vector<int32_t>> experts{};
};

// Returns the logits after each of tokens[first], tokens[first + 1] and so on. Matrices, keys and values are
// rounded to the settings' precision. A matrix that is stored in blocks is dequantized, which is exact.
std::vector<ReferenceLogits> reference_logits(const Model& model, const WeightFiles& files,
                                              const Settings& settings, std::span<const Token> tokens,
                                              size_t first, const Imitation& imitation = {});

}  // namespace nightbench
