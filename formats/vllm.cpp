// vLLM's two benchmarks that need no server.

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
    measurement.set_unknown(key == "model_id" ? "model" : key, value);
  }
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
