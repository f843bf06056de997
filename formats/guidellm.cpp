// GuideLLM's benchmarks.json, from release 0.4 on. Each benchmark is one load.

#include "base/clock.h"
#include "base/units.h"
#include "formats/serving.h"

namespace nightbench {
namespace {

struct GuidellmMetric {
  const char* theirs;
  const char* ours;
  const char* unit;
  int places = 0;  // by which the point moves
};

// Its inter-token latency is our tpot. Its own time per output token includes the first token.
constexpr auto kGuidellmDistributions = std::to_array<GuidellmMetric>({
    {"time_to_first_token_ms", "ttft", "s", -3},
    {"inter_token_latency_ms", "tpot", "s", -3},
    {"time_per_output_token_ms", "e2el_per_token", "s", -3},
    {"request_latency", "e2el", "s"},
    {"prompt_token_count", "prompt_tokens", "tokens"},
    {"output_token_count", "output_tokens", "tokens"},
});

// These are distributions over time, whose mean is the total over the duration.
constexpr auto kGuidellmRates = std::to_array<GuidellmMetric>({
    {"requests_per_second", "request_throughput", "requests/s"},
    {"output_tokens_per_second", "output_throughput", "tokens/s"},
    {"tokens_per_second", "total_token_throughput", "tokens/s"},
    {"request_goodput", "goodput", "requests/s"},
    {"request_concurrency", "mean_concurrency", ""},
});

void read_guidellm_metrics(const Json& metrics, Measurement& measurement) {
  for (const GuidellmMetric& metric : kGuidellmDistributions) {
    const Json& figures = member(member(metrics, metric.theirs), "successful");
    // It writes zeros for what no request had.
    if (number_in(figures, "mean").value_or(0) == 0) continue;
    const auto figure = [&](const Json& in, const std::string& key) {
      const auto number = number_in(in, key);
      return number ? std::optional(shift_decimal(*number, metric.places)) : std::nullopt;
    };
    add_distribution(
        metric.ours,
        {.unit = metric.unit,
         .mean = figure(figures, "mean"),
         .median = figure(figures, "median"),
         .stdev = figure(figures, "std_dev"),
         .min = figure(figures, "min"),
         .max = figure(figures, "max")},
        [&](const std::string& rank) { return figure(member(figures, "percentiles"), rank); }, measurement);
  }
  for (const GuidellmMetric& metric : kGuidellmRates) {
    const auto of_completed = number_in(member(member(metrics, metric.theirs), "successful"), "mean");
    const auto of_all = number_in(member(member(metrics, metric.theirs), "total"), "mean");
    measurement.add_figure(metric.ours, metric.unit, of_completed);
    // This is the one that it prints.
    if (of_all != of_completed)
      measurement.add_figure(std::string("with_unfinished.") + metric.ours, metric.unit, of_all);
  }
  measurement.add_figure("slo_attainment", "", number_in(metrics, "slo_attainment"));
}

std::optional<double> guidellm_limit(const Json& constraints, const char* kind, const char* key,
                                     const char* older_key) {
  const Json& constraint = member(constraints, kind);
  return constraint.contains("args") ? number_in(constraint.at("args"), key)
                                     : number_in(constraint, older_key);
}

void read_guidellm_load(const Json& config, Measurement& measurement, Notes& notes) {
  const Json& strategy = member(config, "strategy");
  const Json& constraints = member(config, "constraints");
  const std::string kind = text_in(strategy, "type_").value_or("");
  OfferedLoad load{
      .concurrency = kind == "synchronous"
                         ? 1
                         : number_in(strategy, kind == "concurrent" ? "streams" : "max_concurrency"),
      .request_rate = number_in(strategy, "rate"),
      .arrivals = kind,
      .requests = guidellm_limit(constraints, "max_requests", "count", "max_num"),
      .duration = guidellm_limit(constraints, "max_duration", "seconds", "max_duration"),
      .is_unpaced = kind == "throughput"};
  if (!load.duration) load.duration = guidellm_limit(constraints, "max_seconds", "seconds", "max_duration");
  set_load(load, measurement, notes);
  if (!is_any_of(kind, "synchronous", "concurrent", "throughput", "constant", "poisson"))
    measurement.set_parameter("strategy", kind);
  for (const auto& item : strategy.items()) {
    if (!is_any_of(item.key(), "type_", "streams", "max_concurrency", "rate", "worker_count"))
      measurement.set_parameter(item.key(), item.value());
  }
}

// `spec` is the command line, whose profile lists the loads of all the benchmarks.
void read_guidellm_spec(Json spec, Measurement& measurement) {
  if (!spec.is_object()) return;
  for (const char* key :
       {"backend", "profile", "constraints", "outputs", "metrics", "warmup", "cooldown", "rate", "target",
        "model", "backend_kwargs", "max_seconds", "max_requests", "output_dir", "output_path"})
    spec.erase(key);
  if (member(spec, "data").is_array() && spec["data"].size() == 1) spec["data"] = Json(spec["data"][0]);
  if (const Json& data = member(spec, "data"); data.is_object() && member(data, "kind") == "synthetic_text") {
    set_random_workload(number_in(data, "prompt_tokens"), number_in(data, "output_tokens"), measurement);
    for (const char* key : {"kind", "prompt_tokens", "output_tokens"}) spec["data"].erase(key);
  } else if (data.is_object()) {
    measurement.set_parameter("workload", member(data, "kind"));
  }
  for (const auto& item : spec.items()) measurement.set_parameter(item.key(), item.value());
}

Measurement read_guidellm_benchmark(const Json& report, const Json& benchmark, Notes& notes) {
  const Json& config = member(benchmark, "config");
  if (!config.contains("strategy"))
    throw input_error("it has no config.strategy; reports of GuideLLM before 0.4 cannot be read");
  Measurement measurement;
  measurement.as_written = Json{member(config, "id_"), member(benchmark, "metrics")};
  read_guidellm_spec(report.contains("args") ? report.at("args") : member(member(report, "config"), "spec"),
                     measurement);
  read_guidellm_load(config, measurement, notes);
  Json backend = member(config, "backend");
  if (member(backend, "extras").is_object()) backend["extras"].erase("headers");  // they may hold any key
  for (const auto& item : backend.items()) {
    if (item.key() == "target") measurement.set_metadata("target", item.value());
    if (!is_any_of(item.key(), "target", "api_key", "api_routes", "openai_paths", "validate_backend") &&
        item.value() != Json(""))
      measurement.set_parameter(item.key() == "model" ? "model" : "backend." + item.key(), item.value());
  }
  for (const char* key : {"warmup", "cooldown", "slo"})
    measurement.set_parameter(std::string("profile.") + key, member(config, key));
  measurement.set_parameter("labels", member(member(member(report, "config"), "metadata"), "labels"));
  if (const auto version = text_in(member(report, "metadata"), "guidellm_version"))
    measurement.result.code.libraries["guidellm"] = *version;
  constexpr double kLatestTime = 1e11;
  if (const auto start = number_in(benchmark, "start_time"); start > 0 && start < kLatestTime)
    measurement.time = iso_time(*start);

  const Json& metrics = member(benchmark, "metrics");
  read_guidellm_metrics(metrics, measurement);
  measurement.add_figure("duration", "s", number_in(benchmark, "duration"));
  // A request that was still open when the time ran out has not failed.
  const Json& totals = member(metrics, "request_totals");
  measurement.add_figure("unfinished", "", number_in(totals, "incomplete"));
  count_requests(number_in(totals, "successful"), number_in(totals, "errored").value_or(0), measurement,
                 notes);
  note_other_prompt_length(measurement, notes);
  return measurement;
}

}  // namespace

ImportFormat guidellm_format() {
  const auto recognises = [](const Document& document) {
    const Json& benchmarks = member(document.value, "benchmarks");
    return benchmarks.is_array() && !benchmarks.empty() && benchmarks.front().contains("metrics") &&
           benchmarks.front().at("metrics").contains("requests_per_second");
  };
  const auto read = [](const Document& document, ReadContext& context) {
    return mapped(document.value.at("benchmarks"), [&](const Json& benchmark) {
      return read_guidellm_benchmark(document.value, benchmark, context.notes);
    });
  };
  return {"guidellm", recognises, read};
}

}  // namespace nightbench
