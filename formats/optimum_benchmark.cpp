// optimum-benchmark's report, which is written as it was in February 2024. Its definitions are not ours: the
// deviation is the population's, a megabyte is 10^6 bytes, a throughput is tokens over the mean latency, and
// energy is in kWh.

#include <algorithm>
#include <cmath>

#include "base/json.h"
#include "base/statistics/estimates.h"
#include "base/units.h"
#include "core/metrics.h"
#include "formats/exports.h"
#include "formats/measurement.h"

namespace nightbench {
namespace {

constexpr double kJoulesAKilowattHour = 3.6e6;

nlohmann::ordered_json optimum_target(const Result& result, const std::string& phase, int64_t tokens) {
  using Report = nlohmann::ordered_json;

  const std::vector<double> times =
      needed_samples(result, phase + ".latency", "optimum-benchmark").measured();
  Summary summary = summarize(times);
  summary.mean = summaries_of(result).at(phase + ".latency").mean.value();
  const auto own_rate = result.summaries.contains(phase + ".throughput")
                            ? trial_value(result, phase + ".throughput")
                            : std::nullopt;
  const auto n = static_cast<double>(summary.n);
  Report target = {
      {"memory", nullptr},
      {"latency",
       {{"unit", "s"},
        {"mean", summary.mean},
        {"stdev", summary.stdev.value_or(0) * std::sqrt((n - 1) / n)},
        {"values", times}}},
      {"throughput",
       {{"unit", "tokens/s"}, {"value", own_rate.value_or(static_cast<double>(tokens) / summary.mean)}}},
      {"energy", nullptr},
      {"efficiency", nullptr}};
  Report memory = {{"unit", "MB"}};
  bool has_memory = false;
  for (const std::string name : {"max_ram", "max_vram", "max_reserved", "max_allocated"}) {
    const auto bytes = trial_value(result, phase + "." + name);
    memory[name] = bytes ? Report(shift_decimal(*bytes, -6)) : Report();
    has_memory = has_memory || bytes;
  }
  if (has_memory) target["memory"] = memory;
  if (const auto joules = trial_value(result, phase + ".energy")) {
    // One figure was measured, so its parts are unknown.
    target["energy"] = {{"unit", "kWh"},
                        {"cpu", nullptr},
                        {"ram", nullptr},
                        {"gpu", nullptr},
                        {"total", *joules / kJoulesAKilowattHour}};
    target["efficiency"] = {{"unit", "tokens/kWh"},
                            {"value", static_cast<double>(tokens) / (*joules / kJoulesAKilowattHour)}};
  }
  return target;
}

bool is_optimum_report(const Json& report) {
  return report.is_object() && std::ranges::any_of(report, [](const Json& target) {
           return target.contains("latency") && target.contains("memory") && target.contains("throughput");
         });
}

void read_optimum_config(const Json& config, Measurement& measurement) {
  static const std::map<std::string, std::string> ours = {
      {"backend.model", "model"},
      {"backend.device", "device"},
      {"scenario.input_shapes.batch_size", "batch"},
      {"scenario.input_shapes.sequence_length", "prompt_len"},
      {"scenario.generate_kwargs.max_new_tokens", "new_tokens"}};
  static const std::map<std::string, std::string> precisions = {
      {"float32", "fp32"}, {"float16", "fp16"}, {"bfloat16", "bf16"}};
  Measurement flat;
  for (const auto& item : config.items()) {
    const bool is_setting = item.key() == "backend" || item.key() == "scenario" || item.key() == "benchmark";
    (is_setting ? flat : measurement)
        .set_metadata(item.key() == "benchmark" ? "scenario" : item.key(), item.value());
  }
  for (const auto& [name, value] : flat.result.origin->metadata) {
    if (name == "backend.version" || name.ends_with("._target_") || name.starts_with("backend.ports")) {
      measurement.set_metadata(name, encode(value));
    } else if (name == "backend.torch_dtype" && precisions.contains(value.spelled())) {
      measurement.set_parameter("precision", precisions.at(value.spelled()));
    } else {
      measurement.set_parameter(ours.contains(name) ? ours.at(name) : name, encode(value));
    }
  }
  const Json& backend = member(config, "backend");
  const Json& environment = member(config, "environment");
  std::map<std::string, std::string>& libraries = measurement.result.code.libraries;
  if (const auto version = text_in(backend, "version"))
    libraries[text_in(backend, "name").value_or("backend")] = *version;
  for (const auto& item : environment.items()) {
    if (item.key().ends_with("_version") && item.value().is_string())
      libraries[item.key().substr(0, item.key().rfind('_'))] = item.value();
  }
  measurement.set_hardware("cpu", member(environment, "cpu"));
  measurement.set_hardware("arch", member(environment, "machine"));
  const std::string system = lowercase(text_in(environment, "system").value_or(""));
  measurement.set_hardware("os", system == "darwin" ? "macos" : system);
  const Json& gpus = member(environment, "gpu");
  if (member(backend, "device") == "cpu") measurement.set_hardware("name", member(environment, "cpu"));
  // With GPUs of several models, it does not say which one ran.
  if (member(backend, "device") == "cuda" && !gpus.empty() &&
      std::ranges::count(gpus, gpus.front()) == std::ssize(gpus))
    measurement.set_hardware("name", gpus.front());
}

void expect_unit(const Json& part, const char* unit) {
  if (!part.is_null() && member(part, "unit") != unit)
    throw input_error("expected the unit {}, not {}", unit,
                      shorten(canonical_json(member(part, "unit")), 40));
}

// What one run of the target counted: its throughput times its mean latency.
std::optional<double> counted_by(const Json& target, const char* unit) {
  const auto rate = number_in(member(target, "throughput"), "value");
  const auto seconds = number_in(member(target, "latency"), "mean");
  if (!rate || !seconds || member(member(target, "throughput"), "unit") != unit) return std::nullopt;
  return *rate * *seconds;
}

// A rate of samples is none of our metrics, whose names it must not take.
void add_optimum_rate(const std::string& target, const std::string& kind, std::string unit,
                      std::optional<double> value, Measurement& measurement) {
  if (value && unit.ends_with("/kWh")) {
    unit = unit.substr(0, unit.find('/')) + "/J";
    *value /= kJoulesAKilowattHour;
  }
  const MetricDefinition* known = find_metric(target + "." + kind);
  measurement.add_figure(target + (known != nullptr && known->unit != unit ? ".sample_" : ".") + kind, unit,
                         value);
}

void read_optimum_target(const std::string& name, const Json& target, bool counts_tokens,
                         Measurement& measurement) {
  const Json& latency = member(target, "latency");
  expect_unit(latency, "s");
  measurement.add_samples(name + ".latency", "s", numbers_in(latency, "values"));
  MetricSummary& times = measurement.summary(name + ".latency", "s");
  times.mean = number_in(latency, "mean");
  if (numbers_in(latency, "values").empty()) {
    times.median = number_in(latency, "p50");
    times.p95 = number_in(latency, "p95");
    times.n =
        with_context("count", [&] { return decoded<std::optional<int64_t>>(member(latency, "count")); });
  }
  const Json& memory = member(target, "memory");
  expect_unit(memory, "MB");
  for (const auto& item : memory.items()) {
    if (item.value().is_number())
      measurement.add_figure(name + "." + (item.key() == "max_global_vram" ? "max_vram" : item.key()), "B",
                             shift_decimal(item.value().get<double>(), 6));
  }
  expect_unit(member(target, "energy"), "kWh");
  if (const auto energy = number_in(member(target, "energy"), "total"))
    measurement.add_figure(name + ".energy", "J", *energy * kJoulesAKilowattHour);
  for (const std::string kind : {"throughput", "efficiency"}) {
    std::string unit = text_in(member(target, kind), "unit").value_or("");
    if (counts_tokens && unit.starts_with("samples/")) unit.replace(0, unit.find('/'), "tokens");
    add_optimum_rate(name, kind, unit, number_in(member(target, kind), "value"), measurement);
  }
}

// A bare report names no sizes, but its throughputs are counts over its mean latencies.
void derive_optimum_sizes(const Json& report, ReadContext& context, Measurement& measurement) {
  const auto batch = counted_by(member(report, "per_token"), "tokens/s");
  const auto derive = [&](const char* name, std::optional<double> count, double per, double plus) {
    const double size = count.value_or(0) / per;
    if (size < 0.5 || size > 1e9 || std::abs(size - std::round(size)) > 1e-9 * size ||
        measurement.result.params.contains(name))
      return;
    measurement.set_parameter(name, std::round(size) + plus);
    context.notes.insert("derived the batch and the lengths from its throughputs");
  };
  derive("batch", batch, 1, 0);
  if (!batch || !measurement.result.params.contains("batch")) return;
  derive("prompt_len", counted_by(member(report, "prefill"), "tokens/s"), *batch, 0);
  derive("new_tokens", counted_by(member(report, "decode"), "tokens/s"), *batch, 1);
}

std::vector<Measurement> read_optimum(const Document& document, ReadContext& context) {
  const bool with_config = document.value.contains("report");
  const Json& report = with_config ? document.value.at("report") : document.value;
  Measurement measurement;
  if (with_config) read_optimum_config(member(document.value, "config"), measurement);
  derive_optimum_sizes(report, context, measurement);
  // Version 0.6 says samples/s for `generate`, and counts tokens. That shows against what prefill counted.
  const auto sequences = counted_by(member(report, "prefill"), "samples/s");
  const bool mislabelled =
      measurement.result.code.libraries["optimum_benchmark"].starts_with("0.6") ||
      (sequences && counted_by(member(report, "generate"), "samples/s") > 1.5 * *sequences);
  std::erase_if(measurement.result.code.libraries, [](const auto& entry) { return entry.second.empty(); });
  for (const auto& item : report.items()) {
    const bool counts_tokens = mislabelled && item.key() == "generate";
    if (counts_tokens) context.notes.insert("its generate.throughput says samples/s, and counts tokens");
    with_context(shorten(item.key(), 80), [&] {
      if (item.value().is_structured())
        read_optimum_target(item.key() == "load_model" ? "load" : item.key(), item.value(), counts_tokens,
                            measurement);
      else
        measurement.set_parameter(item.key(), item.value());
    });
  }
  return {measurement};
}

}  // namespace

std::string optimum_benchmark_json(const LazyList<Result>& points) {
  if (points.size() > 1) {
    throw input_error(
        "optimum-benchmark holds one point, but {} match, which differ in {}; narrow the filter",
        points.size(), join(differing_circumstances(points), ", "));
  }
  const Result result = *points.front();
  const int64_t batch = param(result.params, "batch").integer();
  nlohmann::ordered_json report;
  report["prefill"] = optimum_target(result, "prefill", batch * param(result.params, "prompt_len").integer());
  if (const int64_t steps = param(result.params, "new_tokens").integer() - 1; steps > 0) {
    report["decode"] = optimum_target(result, "decode", batch * steps);
    report["per_token"] = optimum_target(result, "per_token", batch);
  }
  return report.dump(4) + "\n";
}

ImportFormat optimum_benchmark_format() {
  const auto recognises = [](const Document& document) {
    return is_optimum_report(document.value) || is_optimum_report(member(document.value, "report"));
  };
  return {"optimum-benchmark", recognises, read_optimum};
}

}  // namespace nightbench
