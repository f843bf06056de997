#pragma once

#include "agent/adapters/engine_site.h"
#include "core/serving/presets.h"
#include "engine/serving/endpoint.h"

namespace nightbench {

// Scores a server that is ready against the order's reference, from the log-probabilities that its API gives.
// `model` is as requests name it. Throws an Error for an answer that lacks them, or Stopped.
QualityScore score_server(const EngineSite& site, const Endpoint& endpoint, LogprobApi api,
                          const std::string& model, const QualityOrder& order);

}  // namespace nightbench
