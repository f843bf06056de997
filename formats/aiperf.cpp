// AIPerf's profile_export_aiperf.json, which is of one run.

#include "base/units.h"
#include "formats/serving.h"

namespace nightbench {
namespace {

// Its inter-token latency is our tpot, and its inter-chunk latency our itl.
std::optional<std::string> metric_of_aiperf_tag(const std::string& tag) {
  static const std::map<std::string, std::string> names = {
      {"time_to_first_token", "ttft"},
      {"inter_token_latency", "tpot"},
      {"inter_chunk_latency", "itl"},
      {"request_latency", "e2el"},
      {"input_sequence_length", "prompt_tokens"},
      {"output_sequence_length", "output_tokens"},
      {"request_throughput", "request_throughput"},
      {"output_token_throughput", "output_throughput"},
      {"total_token_throughput", "total_token_throughput"},
      {"goodput", "goodput"},
      {"good_request_fraction", "slo_attainment"},
      {"benchmark_duration", "duration"}};
  return lookup(names, tag);
}

void read_aiperf_metric(const std::string& tag, const Json& figures, Measurement& measurement) {
  // These describe the client and its clock, and a gate would hold them as it holds any time.
  if (tag.starts_with("http_req_") || tag.ends_with("_timestamp") || tag.starts_with("credit_")) return;
  static const std::map<std::string, int> time_places = {{"ns", -9}, {"us", -6}, {"ms", -3}, {"sec", 0}};
  std::string unit = text_in(figures, "unit").value_or("");
  const auto places = lookup(time_places, unit);
  if (unit.ends_with("/sec")) unit.resize(unit.size() - 2);
  const auto ours = metric_of_aiperf_tag(tag);
  if (is_any_of(ours.value_or(""), "ttft", "tpot", "itl", "e2el", "duration") && !places)
    throw input_error("expected a unit of time, not '{}'", shorten(unit, 40));
  const auto figure = [&](const std::string& key) {
    const auto number = number_in(figures, key);
    return number && places ? std::optional(shift_decimal(*number, *places)) : number;
  };
  const MetricSummary summary{
      .unit = places            ? "s"
              : unit == "ratio" ? ""
                                : unit,
      .mean = figure("avg"),
      // A rate is sampled over time, and only its mean is the total over the duration.
      .median = unit.ends_with("/s") ? std::nullopt : figure("p50"),
      .stdev = figure("std"),
      .min = figure("min"),
      .max = figure("max")};
  if (ours) {
    add_distribution(*ours, summary, figure, measurement);
  } else {
    measurement.summary(tag, summary.unit) = summary;
  }
}

// A length is a number, or a distribution with a `value` or a `mean`. This removes what it returns.
std::optional<double> take_aiperf_length(Json& owner, const char* key) {
  if (!owner.contains(key)) return std::nullopt;
  Json& holder = owner[key].is_object() ? owner[key] : owner;
  const char* name = &holder == &owner ? key : holder.contains("value") ? "value" : "mean";
  const auto length = number_in(holder, name);
  holder.erase(name);
  return length;
}

void read_aiperf_dataset(Json dataset, Measurement& measurement) {
  if (member(dataset, "type") == "synthetic") {
    Json& prompts = dataset.contains("prompts") ? dataset["prompts"] : dataset;
    set_random_workload(take_aiperf_length(prompts, "isl"), take_aiperf_length(prompts, "osl"), measurement);
  } else {
    measurement.set_parameter("workload", member(dataset, "type"));
  }
  for (const auto& item : dataset.items()) {
    if (!is_any_of(item.key(), "name", "type"))
      measurement.set_parameter("dataset." + item.key(), item.value());
  }
}

void read_aiperf_phase(const Json& phase, Measurement& measurement, Notes& notes) {
  const std::string kind = text_in(phase, "type").value_or("");
  set_load({.concurrency = number_in(phase, "concurrency"),
            .request_rate = number_in(phase, "rate"),
            .arrivals = kind,
            .burstiness = number_in(phase, "smoothness"),
            .requests = number_in(phase, "requests"),
            .duration = number_in(phase, "duration")},
           measurement, notes);
  if (!is_any_of(kind, "concurrency", "poisson", "constant", "gamma"))
    measurement.set_parameter("phase.type", kind);
  for (const auto& item : phase.items()) {
    if (!is_any_of(item.key(), "name", "kind", "type", "concurrency", "rate", "smoothness", "requests",
                   "duration"))
      measurement.set_parameter("phase." + item.key(), item.value());
  }
}

void read_aiperf_phases(const Json& phases, Measurement& measurement, Notes& notes) {
  Json measured = Json::array();
  Json warmups = Json::array();
  for (const Json& phase : phases) {
    const bool is_warmup = member(phase, "kind") == "warmup" || member(phase, "name") == "warmup" ||
                           member(phase, "exclude_from_results") == true;
    (is_warmup ? warmups : measured).push_back(phase);
  }
  measurement.set_parameter("warmup_phases", warmups);
  if (measured.size() == 1) {
    read_aiperf_phase(measured.front(), measurement, notes);
  } else {
    measurement.set_parameter("phases", measured);
  }
}

void read_aiperf_config(const Json& config, Measurement& measurement, Notes& notes) {
  if (!config.contains("phases"))
    notes.insert("its input_config has no phases, so its settings keep AIPerf's names");
  for (const auto& item : config.items()) {
    const std::string& key = item.key();
    Json value = item.value();
    if (is_any_of(key, "artifacts", "output", "gpu_telemetry", "server_metrics", "otel", "mlflow", "wandb",
                  "logging", "runtime", "cli_command", "benchmark_id"))
      continue;
    if (key == "endpoint" && value.is_object()) {
      measurement.set_metadata("urls", member(value, "urls"));
      for (const char* name : {"urls", "url", "api_key", "headers"}) value.erase(name);
    }
    if (key == "phases") {
      read_aiperf_phases(value, measurement, notes);
    } else if (key == "datasets" && value.size() == 1) {
      read_aiperf_dataset(value.front(), measurement);
    } else if (key == "models" && member(value, "items").size() == 1) {
      for (const auto& part : value["items"].front().items())
        measurement.set_parameter(part.key() == "name" ? "model" : "models." + part.key(), part.value());
    } else {
      measurement.set_parameter(key, value);
    }
  }
}

bool is_aiperf_metric(const Json& value) { return value.contains("unit") && value.contains("avg"); }

std::vector<Measurement> read_aiperf(const Document& document, ReadContext& context) {
  const Json& run = document.value;
  Measurement measurement;
  measurement.as_written = run;
  read_aiperf_config(member(run, "input_config"), measurement, context.notes);
  for (const auto& item : run.items()) {
    if (is_aiperf_metric(item.value()) && !is_any_of(item.key(), "request_count", "error_request_count"))
      with_context(shorten(item.key(), 80),
                   [&] { read_aiperf_metric(item.key(), item.value(), measurement); });
  }
  // The server's own counts, where there are any, are what ours are. AIPerf's leave out a chat template.
  auto& figures = measurement.result.summaries;
  if (auto prompt = figures.extract("usage_prompt_tokens")) figures["prompt_tokens"] = prompt.mapped();
  measurement.time = text_in(run, "start_time");
  if (const auto version = text_in(run, "aiperf_version"))
    measurement.result.code.libraries["aiperf"] = *version;
  if (member(run, "was_cancelled") == true) {
    measurement.fail(Status::cancelled, "the run was cancelled");
  } else if (member(run, "is_complete") == false) {
    measurement.fail(Status::failed, text_in(run, "incomplete_reason").value_or("the run is incomplete"));
  }
  count_requests(number_in(member(run, "request_count"), "avg"),
                 number_in(member(run, "error_request_count"), "avg").value_or(0), measurement,
                 context.notes);
  note_other_prompt_length(measurement, context.notes);
  return {measurement};
}

}  // namespace

ImportFormat aiperf_format() {
  const auto recognises = [](const Document& document) {
    const Json& run = document.value;
    return run.contains("aiperf_version") && (is_aiperf_metric(member(run, "request_count")) ||
                                              is_aiperf_metric(member(run, "error_request_count")));
  };
  return {"aiperf", recognises, read_aiperf};
}

}  // namespace nightbench
