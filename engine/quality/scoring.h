#pragma once

// Makes a reference, or scores against one, with any engine that gives its logits.

#include <functional>
#include <span>

#include "base/files.h"
#include "core/quality.h"

namespace nightbench {

// An engine's process finds its order, and leaves its score, in these files beside its events.
inline constexpr const char* kQualityOrderFile = "quality-order.json";
inline constexpr const char* kQualityScoreFile = "quality-score.json";
inline constexpr size_t kMaxQualityBytes = size_t{24} << 20;

// Gets one step's logits, [batch, vocabulary], and returns each sequence's next token; or none, to stop.
using ChooseTokens = std::function<std::vector<int32_t>(std::span<const float> logits)>;

// The lengths of the order's windows.
struct WindowShape {
  size_t context = 0;
  size_t steps = 0;
};

struct LogitSource {
  size_t vocabulary = 0;
  size_t batch = 1;
  // From an empty cache, feeds `prompts`, [batch, context], and then the chosen tokens, for up to `steps`.
  std::function<void(const std::vector<int32_t>& prompts, size_t steps, const ChooseTokens& choose)> follow;
};

// Carries out the order. `open` loads the model for windows of that shape.
QualityScore score_logits(const QualityOrder& order,
                          const std::function<LogitSource(const WindowShape&)>& open);

// These two are for an engine's process.
Path beside_events(const char* name);
QualityOrder read_quality_order();

}  // namespace nightbench
