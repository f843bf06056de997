#pragma once

// The one place where raw events become metrics, so that a number means the same for every engine.

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "core/events.h"
#include "core/result.h"

namespace nightbench {

struct MetricDefinition {
  std::string name;
  std::string unit;
  Better better{};
};

inline constexpr size_t kMaxSamples = 1'000'000;  // in one result
inline constexpr size_t kMaxMetrics = 1000;

const std::vector<MetricDefinition>& known_metrics();
const MetricDefinition* find_metric(std::string_view name);

// Whether higher or lower is better, by the metric's name or else its unit. Nothing if neither tells.
std::optional<Better> better_for(std::string_view metric, std::string_view unit);

// Whether the metric is another tool's bookkeeping about its run, such as `duration` or `completed`.
bool describes_run(std::string_view metric, std::string_view unit);

// A speed is a rate, and a latency a time that someone waits for. Either can be what a point is judged by.
enum class MetricKind { speed, latency, other };
MetricKind kind_of(std::string_view metric, std::string_view unit);

// Summarizes each metric's measured samples, but keeps another tool's own summary where there is one. `n` is
// 0 for a metric that has only warm-ups.
std::map<std::string, MetricSummary> summaries_of(const Result& result);
// Returns the trial's median for the metric, or another tool's mean if that is all there is; else nothing.
std::optional<double> trial_value(const Result& result, const std::string& metric);

// A metric's name with .p50, .p90, .p95 or .p99 after it.
struct Percentile {
  static constexpr std::array kRanks = {50, 90, 95, 99};
  static std::optional<Percentile> parse(std::string_view name);

  std::string metric;
  int rank = 0;

  // With fewer samples, not even one is expected beyond the percentile.
  size_t fewest_samples() const { return static_cast<size_t>(100 / (100 - rank)); }
};
// Throws an input error for metrics that no engine or file could have given.
void check_metrics(const Result& result);

// Both throw an input error for an event that makes no sense, or that passes a limit.
// A rate is left out unless the numbers of tokens behind it are known.
void add_generation(Metrics& metrics, const GenerationEvent& generation, std::optional<int64_t> batch,
                    std::optional<int64_t> prompt_len);
void add_samples(Metrics& metrics, const SamplesEvent& samples);

// Gives a timed result the score of its numerics, and the metrics that follow from that.
void add_quality(Result& result, const QualityScore& score);
// Adds what the job's hardware costs for an hour, and so for a million generated tokens, prefill included.
void add_cost(Result& result, double hourly);

}  // namespace nightbench
