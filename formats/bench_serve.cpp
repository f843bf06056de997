// The serving benchmarks of vLLM and of SGLang, whose file is derived from vLLM's: as JSON, and as they are
// printed.

#include <algorithm>
#include <cmath>

#include "base/units.h"
#include "formats/serving.h"

namespace nightbench {
namespace {

constexpr const char* kVllmServe = "vllm-serve";
constexpr const char* kSglang = "sglang";

std::optional<std::string> unit_of_run_figure(const std::string& key) {
  static const std::map<std::string, std::string> units = {{"duration", "s"},
                                                           {"completed", ""},
                                                           {"failed", ""},
                                                           {"max_concurrent_requests", ""},
                                                           {"mean_concurrency", ""},
                                                           {"accept_length", ""},
                                                           {"rtfx", ""},
                                                           {"slo_attainment", ""},
                                                           {"probe_completed", ""},
                                                           {"probe_failed", ""},
                                                           {"total_input_sequences", ""},
                                                           {"total_output_tokens_retokenized", ""},
                                                           {"request_throughput", "requests/s"},
                                                           {"request_goodput", "requests/s"},
                                                           {"input_throughput", "tokens/s"},
                                                           {"output_throughput", "tokens/s"},
                                                           {"max_output_tokens_per_s", "tokens/s"},
                                                           {"total_token_throughput", "tokens/s"}};
  return lookup(units, key);
}

// "median_ttft_ms", "p99.9_itl_ms" or "probe_max_e2el_ms". Returns false for any other key.
bool take_latency_statistic(const Json& run, const std::string& key, Measurement& measurement) {
  std::vector<std::string> parts = split(key, '_');
  if (parts.size() < 3 || parts.back() != "ms") return false;
  if (parts[0] == "probe") std::swap(parts[0], parts[1]);
  const std::string& kind = parts[0];
  const bool percentile = kind.starts_with('p') && parse_number(kind.substr(1));
  if (!percentile && !is_any_of(kind, "mean", "median", "std", "max", "min")) return false;
  std::string metric = join({parts.begin() + 1, parts.end() - 1}, "_");
  // A limit such as max_wait_ms is a setting.
  if (is_any_of(kind, "max", "min") && !run.contains("mean_" + metric + "_ms") &&
      !run.contains("median_" + metric + "_ms") && !metric.starts_with("probe_"))
    return false;
  if (metric == "e2e_latency") metric = "e2el";
  const auto milliseconds = number_in(run, key);
  if (!milliseconds) return true;
  const double seconds = shift_decimal(*milliseconds, -3);
  MetricSummary& summary = measurement.summary(metric, "s");
  if (percentile) measurement.add_figure(metric + "." + kind, "s", seconds);
  if (kind == "mean") summary.mean = seconds;
  if (kind == "median") summary.median = seconds;
  if (kind == "std") summary.stdev = seconds;
  if (kind == "p95") summary.p95 = seconds;
  if (kind == "max") summary.max = seconds;
  if (kind == "min") summary.min = seconds;
  return true;
}

// These have a value for each request or event, or break a figure down. The file itself keeps them.
bool is_run_detail(const std::string& key, const Json& value, const Json& run) {
  if (is_any_of(key, "ttfts", "itls", "latencies", "input_lens", "output_lens", "errors", "generated_texts",
                "cached_tokens", "cached_tokens_details", "rps_change_events", "steady_state", "cache_report",
                "slo_attainment_by_metric"))
    return true;
  return value.is_array() && (key.ends_with("_times") || key.ends_with("_ttfts") || key.ends_with("_rates") ||
                              (value.size() > 8 && member(run, "num_prompts") == value.size()));
}

// What the command line's --metadata adds is always text, so a number under these names is the tool's own.
bool is_decoding_counter(const std::string& key, const Json& value) {
  return value.is_number() && (key.starts_with("spec_decode_") || key.starts_with("diffusion_"));
}

void take_run_field(const Json& run, const std::string& key, Measurement& measurement) {
  const Json& value = run.at(key);
  if (is_run_detail(key, value, run) || take_latency_statistic(run, key, measurement)) return;
  if (const auto unit = unit_of_run_figure(key); unit || is_decoding_counter(key, value)) {
    measurement.add_figure(key, unit.value_or(""), number_in(run, key));
  } else if (key == "date") {
    measurement.time = text_in(run, key);
  } else if (is_any_of(key, "timestamp", "run_number")) {
    measurement.set_metadata(key, value);
  } else {
    measurement.set_unknown(key == "model_id" ? "model" : key, value);
  }
}

std::vector<std::string> request_errors(const Json& run) {
  return with_context("errors", [&] {
    return decoded<std::optional<std::vector<std::string>>>(member(run, "errors"))
        .value_or(std::vector<std::string>());
  });
}

// A request that failed has a time of zero, which is no measurement.
void take_request_times(const Json& run, Measurement& measurement) {
  const std::vector<std::string> errors = request_errors(run);
  const auto succeeded = [&](size_t request) { return request >= errors.size() || errors[request].empty(); };
  const auto add = [&](const char* key, const char* metric) {
    const std::vector<double> times = numbers_in(run, key);
    for (size_t request = 0; request < times.size(); ++request) {
      if (succeeded(request) && times[request] != 0) measurement.add_samples(metric, "s", {times[request]});
    }
  };
  add("ttfts", "ttft");
  // The list is written even where `errors` is not, and a request that failed midway has a time too.
  if (!errors.empty() || member(run, "completed") == member(run, "latencies").size())
    add("latencies", "e2el");
  const auto gaps = with_context(
      "itls", [&] { return decoded<std::optional<std::vector<std::vector<double>>>>(member(run, "itls")); });
  for (size_t request = 0; gaps && request < gaps->size(); ++request) {
    if (succeeded(request)) measurement.add_samples("itl", "s", (*gaps)[request]);
  }
}

// Returns the parameter, and removes it, if it is a number.
std::optional<double> take_number(Params& params, const char* name) {
  const auto value = lookup(params, name);
  if (!value || !value->is_number()) return std::nullopt;
  params.erase(name);
  return value->number();
}

void translate_load(const Json& run, bool is_sglang, Measurement& measurement, Notes& notes) {
  Params& params = measurement.result.params;
  OfferedLoad load{.concurrency = take_number(params, "max_concurrency"),
                   .request_rate = take_number(params, "request_rate"),
                   .burstiness = take_number(params, "burstiness"),
                   .requests = take_number(params, "num_prompts"),
                   .is_unpaced = member(run, "request_rate") == "inf"};
  if (load.is_unpaced) params.erase("request_rate");
  if (load.burstiness || is_sglang) load.arrivals = load.burstiness ? "gamma" : "poisson";
  if (member(run, "burstiness") == "inf") {
    params.erase("burstiness");
    load.arrivals = "constant";
  }
  set_load(load, measurement, notes);
}

void translate_figures(const Json& run, Measurement& measurement) {
  auto& figures = measurement.result.summaries;
  if (auto goodput = figures.extract("request_goodput")) figures["goodput"] = goodput.mapped();
  // For a time that no request had, as with replies of one token, they write 0.
  std::erase_if(figures, [](const auto& entry) {
    return is_any_of(entry.first.substr(0, entry.first.find('.')), "ttft", "tpot", "itl", "e2el") &&
           entry.second.mean == 0;
  });
  const auto completed = number_in(run, "completed");
  for (const auto& [total, each] : {std::pair("total_input_tokens", "prompt_tokens"),
                                    std::pair("total_output_tokens", "output_tokens")}) {
    if (const auto tokens = number_in(run, total); tokens && completed > 0)
      measurement.summary(each, "tokens").mean = *tokens / *completed;
  }
}

void judge_run(const Json& run, Measurement& measurement, Notes& notes) {
  const std::vector<std::string> errors = request_errors(run);
  const auto listed = std::ranges::count_if(errors, [](const std::string& error) { return !error.empty(); });
  const auto completed = number_in(run, "completed");
  const auto counted_failed = number_in(run, "failed");
  const auto asked = number_in(run, "num_prompts");
  if (errors.empty() && !(completed && (asked || counted_failed))) {
    if (completed) notes.insert("it does not say how many requests failed, if any");
    if (!counted_failed) return;
  }
  const double sent = std::max({asked.value_or(0), completed.value_or(0) + counted_failed.value_or(0),
                                static_cast<double>(errors.size())});
  if (sent > 0)
    judge_requests(
        std::max({sent - completed.value_or(sent), counted_failed.value_or(0), static_cast<double>(listed)}),
        sent, measurement, notes);
}

void rename_key(Json& run, const char* from, const char* to) {
  if (run.contains(from)) run[to] = Json(run[from]);
  run.erase(from);
}

// What changes from one start or moment of a server to the next, and its keys.
void erase_server_state(Json& info) {
  if (info.is_object()) {
    for (const char* key :
         {"internal_states", "random_seed", "host", "port", "nccl_port", "status", "api_key", "admin_api_key",
          "last_gen_throughput", "avg_spec_accept_length", "memory_usage", "step_time_dict",
          "max_total_num_tokens", "max_req_input_len", "startup_time"})
      info.erase(key);
  }
  if (info.is_structured()) std::ranges::for_each(info, erase_server_state);
}

void use_vllm_keys(Json& run) {
  rename_key(run, "concurrency", "mean_concurrency");
  rename_key(run, "total_throughput", "total_token_throughput");
  rename_key(run, "server_info", "server");
  if (!run.contains("server")) return;
  erase_server_state(run["server"]);
  if (run["server"].contains("model_path")) run.emplace("model_id", Json(run["server"]["model_path"]));
}

// SGLang draws each length evenly from `random_range_ratio` times the one that is named, up to that one.
void translate_sglang_workload(const Json& run, Measurement& measurement) {
  const auto dataset = text_in(run, "dataset_name");
  if (dataset != "random" && dataset != "random-ids") {
    measurement.set_parameter("workload", encode(dataset));
    return;
  }
  const auto ratio = number_in(run, "random_range_ratio");
  if (ratio && (*ratio < 0 || *ratio > 1)) return;
  if (ratio) measurement.set_parameter("length_spread", std::round(1e6 * (1 - *ratio) / (1 + *ratio)) / 1e6);
  const auto middle = [&](const char* key) {
    const auto longest = number_in(run, key);
    return longest ? std::optional(std::round(*longest * (1 + ratio.value_or(1)) / 2)) : std::nullopt;
  };
  set_random_workload(middle("random_input_len"), middle("random_output_len"), measurement);
}

bool is_of_sglang(const Document& document) {
  const Json& run = document.value;
  if (document.kind == Document::Kind::serving_summary)
    return run.contains("Traffic request rate") || run.contains("Total generated tokens (retokenized)");
  return run.contains("completed") &&
         (run.contains("total_output_tokens_retokenized") || run.contains("mean_e2e_latency_ms"));
}

std::vector<Measurement> read_bench_serve(const Document& document, ReadContext& context) {
  const bool is_sglang = is_of_sglang(document);
  Measurement measurement;
  Json run = document.kind == Document::Kind::json
                 ? document.value
                 : serving_summary_as_json(document.value, measurement, context.notes);
  rename_key(run, "request_goodput:", "request_goodput");
  if (is_sglang) use_vllm_keys(run);
  for (const auto& item : run.items()) take_run_field(run, item.key(), measurement);
  take_request_times(run, measurement);
  if (number_in(run, "completed") == 0) measurement.fail(Status::failed, "no request was completed");
  measurement.settle_id(is_sglang ? kSglang : kVllmServe);

  translate_load(run, is_sglang, measurement, context.notes);
  if (is_sglang) translate_sglang_workload(run, measurement);
  translate_figures(run, measurement);
  judge_run(run, measurement, context.notes);
  return {measurement};
}

}  // namespace

ImportFormat sglang_format() { return {kSglang, is_of_sglang, read_bench_serve}; }

ImportFormat vllm_serve_format() {
  const auto recognises = [](const Document& document) {
    return document.kind == Document::Kind::serving_summary ||
           std::ranges::any_of(
               spellings("output_throughput", "mean_ttft_ms", "median_ttft_ms", "mean_e2el_ms"),
               [&](std::string_view key) { return document.value.contains(std::string(key)); });
  };
  return {kVllmServe, recognises, read_bench_serve};
}

}  // namespace nightbench
