// vLLM's three benchmarks. A server's times include queueing and the network, so they keep their own names.

#include <algorithm>

#include "base/units.h"
#include "core/requests.h"
#include "formats/measurement.h"

namespace nightbench {
namespace {

using Units = std::map<std::string, std::string>;

// True if the key was one of these figures.
bool take_vllm_figure(const Json& run, const std::string& key, const Units& units, Measurement& measurement) {
  if (!units.contains(key)) return false;
  measurement.add_figure(key, units.at(key), number_in(run, key));
  return true;
}

void take_vllm_setting(const std::string& key, const Json& value, Measurement& measurement) {
  if (key == "date") {
    measurement.time = text_in(Json{{key, value}}, key);
  } else if (key == "timestamp") {
    measurement.set_metadata(key, value);
  } else {
    measurement.set_parameter(key == "model_id" ? "model" : key, value);
  }
}

// "median_ttft_ms" or "p99.9_itl_ms".
bool take_vllm_statistic(const Json& run, const std::string& key, Measurement& measurement) {
  const std::vector<std::string> parts = split(key, '_');
  if (parts.size() != 3 || parts[2] != "ms") return false;
  const std::string& kind = parts[0];
  const bool percentile = kind.starts_with('p') && parse_number(kind.substr(1));
  if (!percentile && kind != "mean" && kind != "median" && kind != "std") return false;
  const auto milliseconds = number_in(run, key);
  if (!milliseconds) return true;
  const double seconds = shift_decimal(*milliseconds, -3);
  MetricSummary& summary = measurement.summary(parts[1], "s");
  if (percentile) measurement.add_figure(parts[1] + "." + kind, "s", seconds);
  if (kind == "mean") summary.mean = seconds;
  if (kind == "median") summary.median = seconds;
  if (kind == "std") summary.stdev = seconds;
  if (kind == "p95") summary.p95 = seconds;
  return true;
}

// A request that failed has a time of zero, which is no measurement.
void take_vllm_requests(const Json& run, Measurement& measurement) {
  const auto errors = decoded<std::optional<std::vector<Json::string_t>>>(member(run, "errors"));
  const auto succeeded = [&](size_t request) {
    return !errors || request >= errors->size() || (*errors)[request].empty();
  };
  const std::vector<double> first_tokens = numbers_in(run, "ttfts");
  for (size_t request = 0; request < first_tokens.size(); ++request) {
    if (succeeded(request) && first_tokens[request] != 0)
      measurement.add_samples("ttft", "s", {first_tokens[request]});
  }
  const auto gaps = with_context(
      "itls", [&] { return decoded<std::optional<std::vector<std::vector<double>>>>(member(run, "itls")); });
  for (size_t request = 0; gaps && request < gaps->size(); ++request) {
    if (succeeded(request)) measurement.add_samples("itl", "s", (*gaps)[request]);
  }
}

void judge_failed_requests(const Json& run, Measurement& measurement, ReadContext& context) {
  const auto errors = decoded<std::optional<std::vector<std::string>>>(member(run, "errors"))
                          .value_or(std::vector<std::string>());
  const auto listed = static_cast<double>(
      std::ranges::count_if(errors, [](const std::string& error) { return !error.empty(); }));
  const auto completed = number_in(run, "completed");
  const double sent = std::max({number_in(run, "num_prompts").value_or(0),
                                completed.value_or(0) + number_in(run, "failed").value_or(0),
                                static_cast<double>(errors.size())});
  const double failed =
      std::max({sent - completed.value_or(sent), number_in(run, "failed").value_or(0), listed});
  if (completed == 0) {
    measurement.fail(Status::failed, "no request was completed");
  } else if (const auto cause = too_many_failed(failed, sent)) {
    // Its id does not depend on this judgement.
    std::erase_if(measurement.result.summaries, [](const auto& entry) { return !entry.second.central(); });
    measurement.result.origin->format = "vllm-serve";
    measurement.as_written = identifying_json(measurement.result);
    measurement.fail(Status::failed, *cause);
  } else if (failed > 0) {
    context.notes.insert("some requests failed, and the figures are of the rest: see the metric completed");
  }
}

std::vector<Measurement> read_vllm_serve(const Document& document, ReadContext& context) {
  static const Units figures = {{"duration", "s"},
                                {"completed", ""},
                                {"failed", ""},
                                {"total_input_tokens", ""},
                                {"total_output_tokens", ""},
                                {"max_concurrent_requests", ""},
                                {"request_throughput", "requests/s"},
                                {"request_goodput", "requests/s"},
                                {"output_throughput", "tokens/s"},
                                {"max_output_tokens_per_s", "tokens/s"},
                                {"total_token_throughput", "tokens/s"}};
  static const std::set<std::string> by_request = {"ttfts",  "itls",        "input_lens",     "output_lens",
                                                   "errors", "start_times", "generated_texts"};
  Json run = document.value;
  if (run.contains("request_goodput:")) run["request_goodput"] = run["request_goodput:"];
  run.erase("request_goodput:");
  Measurement measurement;
  for (const auto& item : run.items()) {
    if (!by_request.contains(item.key()) && !take_vllm_figure(run, item.key(), figures, measurement) &&
        !take_vllm_statistic(run, item.key(), measurement))
      take_vllm_setting(item.key(), item.value(), measurement);
  }
  take_vllm_requests(run, measurement);
  judge_failed_requests(run, measurement, context);
  return {measurement};
}

std::vector<Measurement> read_vllm_latency(const Document& document, ReadContext& /*context*/) {
  const Json& run = document.value;
  Measurement measurement;
  measurement.add_samples("generate.latency", "s", numbers_in(run, "latencies"));
  measurement.summary("generate.latency", "s").mean = number_in(run, "avg_latency");
  for (const auto& item : run.items()) {
    if (item.key() == "percentiles") {
      measurement.set_metadata(item.key(), item.value());
    } else if (item.key() != "latencies" && item.key() != "avg_latency") {
      take_vllm_setting(item.key(), item.value(), measurement);
    }
  }
  return {measurement};
}

// Its tokens_per_second counts the prompt's too.
std::vector<Measurement> read_vllm_throughput(const Document& document, ReadContext& /*context*/) {
  static const Units figures = {{"elapsed_time", "s"},
                                {"total_num_tokens", ""},
                                {"requests_per_second", "requests/s"},
                                {"tokens_per_second", "tokens/s"}};
  Measurement measurement;
  for (const auto& item : document.value.items()) {
    if (!take_vllm_figure(document.value, item.key(), figures, measurement))
      take_vllm_setting(item.key(), item.value(), measurement);
  }
  return {measurement};
}

}  // namespace

ImportFormat vllm_serve_format() {
  const auto recognises = [](const Document& document) {
    return std::ranges::any_of(
        spellings("output_throughput", "mean_ttft_ms", "median_ttft_ms", "mean_e2el_ms"),
        [&](std::string_view key) { return document.value.contains(std::string(key)); });
  };
  return {"vllm-serve", recognises, read_vllm_serve};
}

ImportFormat vllm_latency_format() {
  return {"vllm-latency", [](const Document& document) { return document.value.contains("avg_latency"); },
          read_vllm_latency};
}

ImportFormat vllm_throughput_format() {
  const auto recognises = [](const Document& document) {
    return document.value.contains("tokens_per_second") && document.value.contains("elapsed_time");
  };
  return {"vllm-throughput", recognises, read_vllm_throughput};
}

}  // namespace nightbench
