#include "core/quality.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "core/engine.h"

namespace nightbench {
namespace {

bool is_listed(const std::vector<std::string>& names, std::string name) {
  std::ranges::replace(name, '-', '_');
  return std::ranges::count(names, name) > 0;
}

double as_metric(const std::string& metric, double mean) {
  if (metric == kQualityPerplexity) return std::exp(std::clamp(mean, 0.0, 100.0));
  return metric == kQualityTop1 ? std::clamp(mean, 0.0, 1.0) : std::max(mean, 0.0);
}

}  // namespace

bool is_scored_metric(std::string_view metric) {
  return is_any_of(metric, kQualityKl, kQualityTop1, kQualityPerplexity);
}

double QualityScore::value(const std::string& metric) const {
  return as_metric(metric, summarize(windows.at(metric)).mean);
}

std::optional<Interval> QualityScore::interval(const std::string& metric) const {
  const auto means = mean_interval(windows.at(metric));
  if (!means) return std::nullopt;
  return Interval{as_metric(metric, means->low), as_metric(metric, means->high)};
}

Params numerics_of(const Params& complete) {
  const EngineDescriptor& engine = engine_of(complete);
  Params numerics = canonical_params(complete);
  std::erase_if(numerics, [&](const auto& entry) {
    const std::string& name = entry.first;
    const bool counts_threads = name.starts_with(kEnvironmentPrefix) && name.ends_with("_THREADS");
    return counts_threads || is_listed(engine.speed_parameters, name) ||
           is_any_of(name, "device", "batch", "prompt_len", "new_tokens", "max_sequence_len", "dynamic",
                     "dynamic_length_multiplier", "compile", "decode_steps", "threads", "seed", "warmup",
                     "repeats");
  });
  return numerics;
}

bool trades_quality(std::string_view parameter) {
  return is_any_of(parameter, "precision", "engine", "policy", "budget", "forced_k") ||
         std::ranges::any_of(engines(), [&](const EngineDescriptor& engine) {
           return is_listed(engine.quality_parameters, std::string(parameter));
         });
}

std::optional<std::string> why_unscored(const Params& complete) {
  const EngineDescriptor& engine = engine_of(complete);
  if (auto reason = engine.why_unscored != nullptr ? engine.why_unscored(complete) : std::nullopt)
    return reason;
  if (runs_own_program(complete)) return "nightbench cannot feed tokens to a program of your own";
  return std::nullopt;
}

}  // namespace nightbench
