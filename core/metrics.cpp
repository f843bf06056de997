#include "core/metrics.h"

#include <algorithm>
#include <cctype>
#include <cmath>

#include "base/statistics/estimates.h"
#include "base/units.h"

namespace nightbench {
namespace {

// Past this size, sums of squares overflow.
bool is_in_range(double value) { return std::abs(value) < 1e150; }

void append_samples(Metrics& metrics, const std::string& name, const std::string& unit,
                    const std::vector<double>& values, bool warmup) {
  if (values.empty()) return;
  size_t total = values.size();
  for (const auto& entry : metrics) total += entry.second.values.size();
  if (total > kMaxSamples) throw input_error("more samples than the limit of {}", kMaxSamples);
  if (!std::ranges::all_of(values, is_in_range)) throw input_error("a value of {} is out of range", name);
  if (!metrics.contains(name) && metrics.size() >= kMaxMetrics)
    throw input_error("more metrics than the limit of {}", kMaxMetrics);
  Samples& samples = metrics.try_emplace(name, Samples{unit, {}, {}}).first->second;
  if (samples.unit != unit)
    throw input_error("{} is in '{}' here, but was in '{}' before", name, unit, samples.unit);
  for (const double value : values) {
    if (warmup) samples.warmups.insert(samples.values.size());
    samples.values.push_back(value);
  }
}

bool is_metric_name(std::string_view name) {
  const auto allowed = [](unsigned char c) {
    return std::isalnum(c) != 0 || c == '_' || c == '.' || c == '-' || c == '/';
  };
  return !name.empty() && name.size() <= 100 && std::ranges::all_of(name, allowed);
}

bool is_rate_unit(std::string_view unit) { return unit.ends_with("/s"); }
bool is_time_unit(std::string_view unit) {
  return unit == "s" || unit.starts_with("s/") || unit.starts_with("ms/");
}

// Other tools' metrics that describe a run, and are not what it is judged by.
struct ToolMetric {
  std::string_view name, unit;
  Better better;
};
constexpr auto kToolMetrics = std::to_array<ToolMetric>({
    {"duration", "s", Better::lower},  // of a serving run, which its request rate sets
    {"elapsed_time", "s", Better::lower},
    {"max_output_tokens_per_s", "tokens/s", Better::higher},  // the luckiest second
    {"time_user", "s", Better::lower},
    {"time_system", "s", Better::lower},
    {"cpu_time", "s", Better::lower},
    {"completed", "", Better::higher},
    {"failed", "", Better::lower},
});

// A command that writes several rows puts what tells them apart in front.
const ToolMetric* find_tool_metric(std::string_view metric, std::string_view unit) {
  const std::string_view name = metric.substr(metric.rfind('.') + 1);
  const auto* found = std::ranges::find(kToolMetrics, name, &ToolMetric::name);
  return found != kToolMetrics.end() && found->unit == unit ? found : nullptr;
}

}  // namespace

const std::vector<MetricDefinition>& known_metrics() {
  using enum Better;
  static const std::vector<MetricDefinition> table = [] {
    std::vector<MetricDefinition> all = {{"per_token.latency", "s", lower},
                                         {"generate.latency", "s", lower},
                                         {"generate.throughput", "tokens/s", higher},
                                         {"load.latency", "s", lower},
                                         {"compile.latency", "s", lower},
                                         {"compile.plans", "", lower},
                                         {"cache_bytes", "B", lower},
                                         {"ops_per_token", "ops", lower},
                                         {"bytes_per_token", "B", lower},
                                         {"decode.bandwidth_share", "", higher},
                                         {"prefill.compute_share", "", higher},
                                         {"limit.bandwidth", "B/s", higher},
                                         {"limit.compute", "ops/s", higher},
                                         {"quality.logit_error", "", lower},
                                         {kQualityKl, "", lower},
                                         {kQualityTop1, "", higher},
                                         {kQualityPerplexity, "", lower},
                                         {"cost.hourly", "", lower},
                                         {"cost.per_million_tokens", "", lower},
                                         {"refinement.mean_steps", "", lower},
                                         {"refinement.max_steps", "", lower},
                                         {"wall.latency", "s", lower},
                                         {"peak_memory_bytes", "B", lower},
                                         {"limit.compute_16bit", "ops/s", higher},
                                         {"cpu.threads_per_core", "", lower},
                                         {"gpu.at_power_limit", "", lower},
                                         {"gpu.core_clock", "MHz", higher},
                                         {"gpu.memory_clock", "MHz", higher}};
    const std::vector<MetricDefinition> by_phase = {
        {".latency", "s", lower},  {".throughput", "tokens/s", higher}, {".max_ram", "B", lower},
        {".max_vram", "B", lower}, {".max_reserved", "B", lower},       {".max_allocated", "B", lower},
        {".energy", "J", lower},   {".efficiency", "tokens/J", higher}, {".distinct_experts", "", lower}};
    for (const std::string phase : {"prefill", "decode"}) {
      for (const MetricDefinition& metric : by_phase)
        all.push_back({phase + metric.name, metric.unit, metric.better});
    }
    return all;
  }();
  return table;
}

const MetricDefinition* find_metric(std::string_view name) {
  return find_by(known_metrics(), name, &MetricDefinition::name);
}

std::optional<Better> better_for(std::string_view metric, std::string_view unit) {
  if (const MetricDefinition* known = find_metric(metric)) return known->better;
  if (const ToolMetric* theirs = find_tool_metric(metric, unit)) return theirs->better;
  if (is_rate_unit(unit) || unit.ends_with("/J") || unit.ends_with("Hz")) return Better::higher;
  if (is_time_unit(unit) || unit == "B" || unit == "J" || unit == "W" || unit == "ops") return Better::lower;
  return std::nullopt;
}

bool describes_run(std::string_view metric, std::string_view unit) {
  return find_tool_metric(metric, unit) != nullptr;
}

MetricKind kind_of(std::string_view metric, std::string_view unit) {
  if (describes_run(metric, unit)) return MetricKind::other;
  if (metric.starts_with("limit.") || is_any_of(metric, "load.latency", "compile.latency"))
    return MetricKind::other;
  return is_rate_unit(unit)   ? MetricKind::speed
         : is_time_unit(unit) ? MetricKind::latency
                              : MetricKind::other;
}

std::map<std::string, MetricSummary> summaries_of(const Result& result) {
  std::map<std::string, MetricSummary> all = result.summaries;
  for (const auto& [name, samples] : result.metrics) {
    MetricSummary& own = all[name];
    own.unit = samples.unit;
    const std::vector<double> measured = samples.measured();
    own.n = std::ssize(measured);
    if (measured.empty()) continue;
    const Summary computed = summarize(measured);
    own = {own.unit,
           own.n,
           own.mean.value_or(computed.mean),
           own.median.value_or(computed.median),
           own.p95.value_or(computed.p95),
           own.stdev ? own.stdev : computed.stdev,
           own.min.value_or(computed.min),
           own.max.value_or(computed.max)};
  }
  return all;
}

std::optional<Percentile> Percentile::parse(std::string_view name) {
  for (const int rank : kRanks) {
    if (const std::string ending = fmt::format(".p{}", rank); name.ends_with(ending))
      return Percentile{std::string(name.substr(0, name.size() - ending.size())), rank};
  }
  return std::nullopt;
}

std::optional<double> trial_value(const Result& result, const std::string& metric) {
  if (const auto percentile = Percentile::parse(metric);
      percentile && !result.metrics.contains(metric) && !result.summaries.contains(metric)) {
    const std::vector<double> values =
        lookup(result.metrics, percentile->metric).value_or(Samples{}).measured();
    return values.empty() ? std::nullopt : std::optional(quantile(values, percentile->rank / 100.0));
  }
  const MetricSummary summary = lookup(result.summaries, metric).value_or(MetricSummary{});
  const auto samples = result.metrics.find(metric);
  if (summary.median || samples == result.metrics.end()) return summary.central();
  const std::vector<double> measured = samples->second.measured();
  return measured.empty() ? std::nullopt : std::optional(median(measured));
}

void check_metrics(const Result& result) {
  if (result.metrics.size() + result.summaries.size() > 2 * kMaxMetrics)
    throw input_error("more metrics than the limit of {}", kMaxMetrics);
  const auto check = [](const std::string& name, const std::string& unit, const std::vector<double>& values) {
    if (!is_metric_name(name)) throw input_error("'{}' cannot be a metric's name", shorten(name, 100));
    if (const MetricDefinition* known = find_metric(name); known != nullptr && known->unit != unit)
      throw input_error("{} is measured in {}, not '{}'", name, known->unit, shorten(unit, 32));
    if (!std::ranges::all_of(values, is_in_range)) throw input_error("a value of {} is out of range", name);
  };
  if (result.quality) {
    for (const auto& [name, means] : result.quality->windows) {
      if (!is_scored_metric(name) || means.empty() || means.size() > kMaxMetrics)
        throw input_error("its quality score is malformed");
      check(name, "", means);
    }
  }
  size_t total = 0;
  for (const auto& [name, samples] : result.metrics) {
    check(name, samples.unit, samples.values);
    total += samples.values.size();
  }
  if (total > kMaxSamples) throw input_error("more samples than the limit of {}", kMaxSamples);
  for (const auto& [name, summary] : result.summaries) {
    check(name, summary.unit, {summary.mean.value_or(0), summary.median.value_or(0)});
    if (summary.n.value_or(1) < 1) throw input_error("{} is a summary of {} values", name, *summary.n);
  }
}

void add_generation(Metrics& metrics, const GenerationEvent& generation, std::optional<int64_t> batch,
                    std::optional<int64_t> prompt_len) {
  const std::vector<double>& times = generation.token_times;
  if (times.empty() || times.front() < 0 || !std::ranges::is_sorted(times)) {
    throw input_error("token_times must hold the seconds from the start to each token, in rising order");
  }
  if (times.front() > 86400)
    throw input_error("token_times starts at {} s; count from the generation's start, not the clock's",
                      times.front());
  const auto phase = [&](const std::string& name, double seconds, std::optional<int64_t> tokens_a_row) {
    append_samples(metrics, name + ".latency", "s", {seconds}, generation.warmup);
    // A span too short for the engine's clock has no rate.
    if (seconds > 0 && batch && tokens_a_row) {
      append_samples(metrics, name + ".throughput", "tokens/s",
                     {static_cast<double>(*batch) * static_cast<double>(*tokens_a_row) / seconds},
                     generation.warmup);
    }
  };
  const int64_t tokens = std::ssize(times);
  if (generation.decode_steps) {
    if (*generation.decode_steps != std::ssize(times)) {
      throw input_error("decode_steps is {}, but there are {} token_times", *generation.decode_steps,
                        times.size());
    }
    phase(fmt::format("decode_{}_steps", times.size()), times.back(), tokens);
    return;
  }
  phase("prefill", times.front(), prompt_len);
  phase("generate", times.back(), tokens);
  if (times.size() == 1) return;
  phase("decode", times.back() - times.front(), tokens - 1);
  std::vector<double> gaps;
  for (size_t i = 1; i < times.size(); ++i) gaps.push_back(times[i] - times[i - 1]);
  append_samples(metrics, "per_token.latency", "s", gaps, generation.warmup);
}

void add_samples(Metrics& metrics, const SamplesEvent& samples) {
  if (!is_metric_name(samples.metric)) {
    throw input_error("a metric's name is 1 to 100 letters, digits and _ . - /, not '{}'",
                      shorten(samples.metric, 100));
  }
  if (!samples.unit || samples.unit->size() > 32)
    throw input_error("{} needs a unit of up to 32 bytes; \"\" is none", samples.metric);
  // In a duration these are minutes and days, but here they could be anything.
  const bool ambiguous = samples.unit == "m" || samples.unit == "d";
  const std::string unit = ambiguous ? *samples.unit : to_stored_unit(1, *samples.unit).unit;
  if (const MetricDefinition* known = find_metric(samples.metric); known != nullptr && known->unit != unit) {
    throw input_error("{} is measured in {}, not '{}'", known->name, known->unit, *samples.unit);
  }
  const auto stored = [&](double value) { return to_stored_unit(value, *samples.unit).amount; };
  const std::vector<double> values = ambiguous ? samples.values : mapped(samples.values, stored);
  if (find_metric(samples.metric) != nullptr &&
      std::ranges::any_of(values, [](double value) { return value < 0; }))
    throw input_error("{} cannot be below zero", samples.metric);
  append_samples(metrics, samples.metric, unit, values, samples.warmup);
}

void add_quality(Result& result, const QualityScore& score) {
  result.quality = score;
  for (const auto& entry : score.windows) result.metrics[entry.first] = {"", {score.value(entry.first)}, {}};
}

void add_cost(Result& result, double hourly) {
  result.metrics["cost.hourly"] = {"", {hourly}, {}};
  auto rate = trial_value(result, "output_throughput");
  if (!rate) rate = trial_value(result, "generate.throughput");
  // llama-bench times the two phases apart. The first token is prefill's.
  const auto prefill = trial_value(result, "prefill.latency");
  const auto decode = trial_value(result, "decode.latency");
  if (const auto decoding = trial_value(result, "decode.throughput");
      !rate && prefill && decode && decoding) {
    const double batch = lookup(result.params, "batch").value_or(1).number();
    rate = (*decoding * *decode + batch) / (*prefill + *decode);
  }
  if (rate && *rate > 0) result.metrics["cost.per_million_tokens"] = {"", {hourly / 3600 / *rate * 1e6}, {}};
}

}  // namespace nightbench
