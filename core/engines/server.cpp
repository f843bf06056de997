#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "core/engine.h"
#include "core/serving/load_params.h"
#include "core/serving/server_address.h"

namespace nightbench {
namespace {

constexpr std::string_view kServerPrefix = "server.";

bool starts_its_server(const Params& params) { return !params.contains("url"); }
bool has_random_prompts(const Params& params) { return is_any_of(spelled(params, "workload"), "random", ""); }

// Whether the server is started, or built, with the parameter's value.
bool server_is_given(const Params& params, std::string_view name) {
  std::string text;
  for (const auto& [own, value] : params) {
    if (own == "build" || own.starts_with(kServerPrefix) || own.starts_with(kEnvironmentPrefix) ||
        (own == "command" && spelled(params, "server") == "custom"))
      text += value.spelled();
  }
  if (const ServerPreset* preset = find_server_preset(params)) {
    text += preset->arguments + preset->import_file;
    for (const auto& entry : preset->environment) text += entry.second;
  }
  return text.find(fmt::format("{{{}}}", name)) != std::string::npos;
}

// A file may be a trace, which has a clock of its own, so only random prompts get a default concurrency here.
void add_server_defaults(Params& params) {
  if (params.contains("url")) params.try_emplace("server", "url");
  if (params.contains("command")) params.try_emplace("server", "custom");
  if (!params.contains("request_rate") && has_random_prompts(params)) params.try_emplace("concurrency", 1);
}

bool applies_to_server(std::string_view name, const Params& params) {
  const bool starts = starts_its_server(params);
  const bool is_custom = starts && spelled(params, "server") == "custom";
  if (name.starts_with(kServerPrefix) || name.starts_with(kEnvironmentPrefix) ||
      is_any_of(name, "device", "gpu_count", "precision", "repo", "commit", "build"))
    return starts;
  if (name == "command") return is_custom;
  if (name == "program") return starts && !is_custom;
  if (is_any_of(name, "prompt_len", "length_spread", "shared_prefix")) return has_random_prompts(params);
  if (name == "max_conversation_len") return !has_random_prompts(params);
  if (name == "arrivals") return params.contains("request_rate");
  if (name == "burstiness") return params.contains("request_rate") && spelled(params, "arrivals") == "gamma";
  if (name == "slo_share") return params.contains("slo");
  if (is_any_of(name, "engine", "model", "new_tokens", "seed", "warmup")) return true;
  if (find_parameter(name) != nullptr) return starts && server_is_given(params, name);
  return is_custom || engine_of(params).declares(name);
}

std::optional<Conflict> find_server_conflict(const Params& params) {
  const ServerPreset* preset = find_server_preset(params);
  if (preset == nullptr)
    return Conflict{"engine", "engine: server needs a server, such as server: llama.cpp, or the url of one"};
  if (params.contains("url")) {
    if (ServerAddress::parse(spelled(params, "url"))) return std::nullopt;
    return Conflict{"url", "url must be an address such as http://localhost:8000"};
  }
  if (preset->name == "url")
    return Conflict{"server", "server: url needs a url, such as http://localhost:8000"};
  if (preset->name == "custom") {
    if (params.contains("command") && server_is_given(params, "port")) return std::nullopt;
    return Conflict{"command",
                    R"(server: custom needs a command with the port, such as [./serve, --port, "{port}"])"};
  }
  if (!params.contains("model")) return Conflict{"server", fmt::format("{} needs a model", preset->name)};
  for (const char* option : {"host", "port", "model", "model-path", "model_path", "device", "threads"}) {
    if (const std::string name = std::string(kServerPrefix) + option; params.contains(name))
      return Conflict{name, name + " is set by nightbench, from model, device, threads and a free port"};
  }
  return std::nullopt;
}

std::optional<Conflict> find_load_conflict(const Params& params) {
  try {
    const LoadParams load(params);
    const double spread = 1 + load.length_spread;
    if (load.finds_max_rate && !load.slo)
      return Conflict{"request_rate", "request_rate: max needs an slo, such as slo: ttft <= 500ms"};
    if (static_cast<double>(std::max(load.prompt_len, load.new_tokens)) * spread > kMaxTokens)
      return Conflict{"prompt_len",
                      fmt::format("a prompt and a reply have up to {} tokens each", kMaxTokens)};
    if (load.shared_prefix > 0 &&
        static_cast<double>(load.shared_prefix) >= static_cast<double>(load.prompt_len) * (2 - spread))
      return Conflict{"shared_prefix", "shared_prefix must be shorter than the shortest prompt"};
    if (!params.contains("request_rate") && load.requests && load.requests < load.concurrency)
      return Conflict{"requests",
                      "requests must be at least concurrency, or some clients would send nothing"};
    if (load.warmup > kMaxOpenRequests)
      return Conflict{"warmup", fmt::format("a server gets up to {} warm-up requests", kMaxOpenRequests)};
    if (!load.requests && load.request_rate.value_or(0) * load.duration.value_or(0) > kMaxRequests)
      return Conflict{
          "duration",
          fmt::format("a job has up to {} requests, and this rate and duration make more", kMaxRequests)};
    return std::nullopt;
  } catch (const Error& error) {
    return Conflict{"slo", std::string("slo: ") + error.what()};
  }
}

PointNeeds server_needs(const Params& params) {
  const ServerPreset* preset = find_server_preset(params);
  PointNeeds needs{.model_files = starts_its_server(params)};
  needs.tokenizer = needs.model_files && preset != nullptr && preset->model != ModelKind::gguf_file;
  needs.model_code = needs.tokenizer && (lookup(params, "server.trust-remote-code") == Value(true) ||
                                         lookup(params, "server.trust_remote_code") == Value(true));
  if (!has_random_prompts(params)) needs.workload = spelled(params, "workload");
  if (const auto address = ServerAddress::parse(spelled(params, "url"))) needs.outside_server = address->host;
  needs.outside_secrets = {"OPENAI_API_KEY", spelled(params, "api_key_env")};
  if (!starts_its_server(params)) return needs;
  needs.load_parameters = distinct(load_parameters(), &Parameter::name);
  needs.load_parameters.insert({"prompt_len", "new_tokens", "seed", "warmup"});
  std::erase_if(needs.load_parameters,
                [&](const std::string& name) { return server_is_given(params, name); });
  return needs;
}

PointMetrics server_metrics(const Params& params) {
  if (spelled(params, "request_rate") == "max")
    return {{"max_request_rate", "max_request_rate.upper_bound", "ttft", "tpot"}, {"max_request_rate"}};
  PointMetrics metrics{{"goodput", "slo_attainment", "output_throughput", "ttft", "tpot"},
                       {"output_throughput", "ttft", "tpot"}};
  // While a server keeps up with an open loop or a trace, its throughput is just what it is offered.
  if (params.contains("request_rate") || !has_random_prompts(params))
    metrics.guarded.insert(metrics.guarded.begin(), "e2el");
  return metrics;
}

// Options that name no file, host or code. Each may be spelt with dashes or with underscores.
std::vector<std::string> harmless_server_parameters() {
  std::vector<std::string> names = {"workload", "slo"};
  for (std::string option : split(
           "parallel ctx-size batch-size ubatch-size cache-type-k cache-type-v flash-attn cont-batching "
           "kv-unified "
           "n-gpu-layers cache-ram dtype kv-cache-dtype max-model-len max-num-seqs max-num-batched-tokens "
           "gpu-memory-utilization enable-prefix-caching enable-chunked-prefill enforce-eager context-length "
           "mem-fraction-static max-running-requests chunked-prefill-size disable-radix-cache num-parallel "
           "kv-cache-type flash-attention continuous-batching decode-concurrency prompt-concurrency",
           ' ')) {
    names.push_back(std::string(kServerPrefix) + option);
    std::ranges::replace(option, '-', '_');
    names.push_back(std::string(kServerPrefix) + option);
  }
  return names;
}

std::vector<std::string> server_options(std::string_view names) {
  return mapped(split(names, ' '), [](const std::string& name) { return std::string(kServerPrefix) + name; });
}

std::vector<std::string> server_speed_parameters() {
  std::vector<std::string> names = server_options(
      "parallel ctx_size batch_size ubatch_size cont_batching kv_unified cache_ram threads_batch "
      "threads_http poll mmap "
      "mlock max_model_len max_num_seqs max_num_batched_tokens gpu_memory_utilization enable_prefix_caching "
      "enable_chunked_prefill enforce_eager context_length mem_fraction_static max_running_requests "
      "chunked_prefill_size disable_radix_cache");
  for (const Parameter& load : load_parameters()) names.push_back(load.name);
  return names;
}

std::optional<std::string> why_server_is_unscored(const Params& params) {
  const ServerPreset* preset = find_server_preset(params);
  if (preset == nullptr || preset->program.empty())
    return "nightbench does not know what this server's API tells of a token's probability";
  if (preset->logprobs == LogprobApi::none)
    return fmt::format("{}'s API does not give the probability of a token that it did not choose",
                       preset->name);
  return std::nullopt;
}

}  // namespace

EngineDescriptor server_engine() {
  std::vector<Parameter> parameters = {
      {"server", ParameterType::choice, std::nullopt, 0, 0, mapped(server_presets(), &ServerPreset::name)},
      {"url"},
      {"program"},
      {"api_key_env"}};
  parameters.insert(parameters.end(), load_parameters().begin(), load_parameters().end());
  return {.name = "server",
          .summary = "an inference server, under load",
          .model = ModelKind::anything_or_none,
          .parameters = parameters,
          .free_parameters = FreeParameters::passed_to_own_program,
          .unstated_precision = UnstatedPrecision::is_unknown,
          .own_program_parameter = "command",
          .harmless_parameters = harmless_server_parameters(),
          .speed_parameters = server_speed_parameters(),
          .quality_parameters =
              [] {
                auto names = server_options(
                    "cache_type_k cache_type_v kv_cache_type kv_cache_dtype dtype quantization");
                names.emplace_back("server");
                return names;
              }(),
          .option_prefix = std::string(kServerPrefix),
          .tool_parameter = "server",
          .add_derived = add_server_defaults,
          .applies = applies_to_server,
          .find_conflict =
              [](const Params& params) {
                const auto conflict = find_server_conflict(params);
                return conflict ? conflict : find_load_conflict(params);
              },
          .needs = server_needs,
          .metrics = server_metrics,
          .why_unscored = why_server_is_unscored};
}

}  // namespace nightbench
