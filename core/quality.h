#pragma once

// How far a setting's next-token distribution is from a reference's. See docs/quality.md.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/fields.h"
#include "base/statistics/estimates.h"
#include "base/value.h"
#include "core/ids.h"

namespace nightbench {

inline constexpr const char* kQualityKl = "quality.kl";
inline constexpr const char* kQualityTop1 = "quality.top1";
inline constexpr const char* kQualityPerplexity = "quality.perplexity";

// A divergence below this is the rounding of 16-bit floats, and no cost worth a remark.
inline constexpr double kNegligibleKl = 1e-3;

// Whether the metric is one of those three.
bool is_scored_metric(std::string_view metric);

// A sweep writes these two as parameters, but they are no part of a point.
inline constexpr const char* kReferenceModel = "reference_model";
inline constexpr const char* kQualityText = "quality_text";

// The tokens of a `quality_text`, cut into windows of one length. The second half of each is scored.
using TextWindows = std::vector<std::vector<int32_t>>;

// What a scoring job found. Each timed result of the same numerics carries a copy.
struct QualityScore {
  // By metric, each window's mean. For perplexity that is the mean surprisal, in nats.
  std::map<std::string, std::vector<double>> windows{};
  std::optional<std::string> absent{};  // why it has no metric, or no KL divergence
  std::string reference{};              // identifies the positions, and the reference's distributions there
  std::string reference_model{};        // as the sweep spells it
  int64_t positions = 0;
  std::optional<double> kl_bound{};  // 95% bound on the error from keeping only a sample of each distribution
  std::string probe{};               // a hash of the first positions' exact figures
  JobId scored_by{};
  std::optional<std::string> distributions{};  // only in the report of the job that made a reference

  // The mean over the windows, and its 95% interval. The score must have the metric.
  double value(const std::string& metric) const;
  std::optional<Interval> interval(const std::string& metric) const;

  NIGHTBENCH_FIELDS(windows, absent, reference, reference_model, positions, kl_bound, probe, scored_by,
                    distributions)
};

// What a job that makes a reference, or scores against one, is given beside its model.
struct QualityOrder {
  std::optional<std::string> distributions{};  // the reference to score against; none to make one
  TextWindows text{};                          // to make one at; if empty, the model samples its own tokens
  bool needs_original = false;  // a model that is quantized already will not do as the reference
  // The agent adds these two.
  std::optional<int32_t> first_token{};   // of each sampled window
  std::optional<QualityScore> earlier{};  // which stands if the first positions come out exactly as they did
  NIGHTBENCH_FIELDS(distributions, text, needs_original, first_token, earlier)
};

// The parameters that can change a point's output. Points that agree in them share one score.
Params numerics_of(const Params& complete);
// Whether a sweep that varies this parameter is asking what it costs in quality.
bool trades_quality(std::string_view parameter);
// Why nothing can score the point, if that follows from its parameters.
std::optional<std::string> why_unscored(const Params& complete);

}  // namespace nightbench
