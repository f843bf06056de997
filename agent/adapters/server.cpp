#include <algorithm>
#include <future>

#include "agent/adapters/adapter.h"
#include "agent/adapters/model_facts.h"
#include "agent/adapters/server_scoring.h"
#include "agent/adapters/server_startup.h"
#include "base/json.h"
#include "core/known_params.h"
#include "core/serving/server_address.h"
#include "engine/serving/load_order.h"

namespace nightbench {
namespace {

// A hub token is for downloads, so it goes to a server only if the sweep says so.
std::optional<std::string> api_key_for(const EngineSite& site, const Params& params) {
  if (params.contains("api_key_env")) {
    if (auto key = lookup(site.secrets, spelled(params, "api_key_env"))) return key;
    throw input_error("api_key_env must name one of the sweep's secrets");
  }
  for (const char* option : {"server.api-key", "server.api_key"}) {
    if (params.contains(option)) return spelled(params, option);
  }
  std::map<std::string, std::string> keys = site.secrets;
  std::erase_if(keys, [](const auto& entry) {
    return entry.first.starts_with("HF_") || entry.first.starts_with("HUGGING");
  });
  return keys.size() == 1 ? std::optional(keys.begin()->second) : lookup(keys, "OPENAI_API_KEY");
}

// Runs nightbench-load, and passes its progress on. It gets the key, but not the server's variables and
// secrets.
void run_load_generator(EngineSite site, EngineInput input, LoadOrder order,
                        const std::optional<std::string>& key, Attempt& attempt) {
  constexpr Seconds kForEver = 1e9;  // it keeps to order.time_limit by itself
  const Path order_file = site.scratch / "load.json";
  order.workload = site.workload;
  order.time_limit = site.timeout;
  order.progress_file = site.scratch / "progress";
  write_file(order_file, to_json_text(order));
  write_file(order.progress_file, "");
  site.timeout = kForEver;
  site.secrets = {{kApiKeyVariable, key.value_or("")}};
  std::erase_if(input.params, [](const auto& entry) { return entry.first.starts_with(kEnvironmentPrefix); });

  auto running = std::async(std::launch::async, [&] {
    site.run_program({site.engine_folder / "nightbench-load", order_file}, input, attempt);
  });
  while (running.wait_for(std::chrono::milliseconds(500)) != std::future_status::ready) {
    if (const std::string line = try_read_file(order.progress_file).value_or(""); !line.empty())
      site.remark(line);
  }
  site.remark("");
  running.get();
  Metrics& metrics = attempt.result.metrics;
  metrics["client.max_ram"] = metrics.extract("peak_memory_bytes").mapped();
  metrics["client.cpu_time"] = {"s", {attempt.cpu_time}, {}};
}

void note_server(const ReadyServer& ready, const Params& params, Result& result) {
  if (ready.version)
    result.code.libraries[params.contains("url") ? "server" : spelled(params, "server")] = *ready.version;
  if (ready.startup) result.metrics["startup.latency"] = {"s", {*ready.startup}, {}};
}

void load_outside_server(const EngineSite& site, const EngineInput& input, Attempt& attempt) {
  const auto key = api_key_for(site, input.params);
  attempt.has_unseen_processes = true;
  const ReadyServer ready = reach_server(site, input.params, key);
  note_server(ready, input.params, attempt.result);
  attempt.result.setup.value().server["model"] = ready.model;
  run_load_generator(site, input,
                     {.root = ready.root,
                      .model = ready.model,
                      .shares_machine = ServerAddress::parse(ready.root).value().is_loopback()},
                     key, attempt);
}

void load_own_server(const EngineSite& site, const EngineInput& input, Attempt& attempt) {
  const auto key = api_key_for(site, input.params);
  auto* server = dynamic_cast<KeptServer*>(site.kept->get());
  if (server != nullptr && server->has_ended()) server = nullptr;
  // What a new server has used so far, and its helpers, is the job's own load too.
  Seconds own_time = server != nullptr ? -server->tree().cpu_time() : 0;
  if (server == nullptr) {
    site.kept->reset();
    server = &start_server(site, input, key, attempt);
    own_time = attempt.cpu_time;
  }
  const ReadyServer& ready = server->ready;
  note_server(ready, input.params, attempt.result);
  server->tree().reset_peak_memory();
  run_load_generator(site, input,
                     {.root = ready.root,
                      .model = ready.model,
                      .shares_machine = true,
                      .meters_energy = true,
                      .device = KnownParams(input.params).device,
                      .gpus = site.gpus},
                     key, attempt);

  const ProcessTree tree = server->tree();
  attempt.cpu_time += own_time + tree.cpu_time();
  attempt.gpu_processes = tree.cuda_processes();
  attempt.has_unseen_processes = !ready.is_in_tree;
  if (const auto peak = tree.peak_memory(); peak && ready.is_in_tree)
    attempt.result.metrics["peak_memory_bytes"] = {"B", {*peak}, {}};
}

class ServerAdapter : public Adapter {
 public:
  void check(const Path& /*engine_folder*/, const Params& params) const override {
    const ServerPreset* preset = find_server_preset(params);
    if (preset == nullptr)
      throw unsupported_error("this release has no such server; upgrade nightbench here");
    const Device device = KnownParams(params).device;
    const bool would_use_metal = preset->prefers_metal && device == Device::cpu && kIsMac;
    if (!params.contains("url") && (!preset->devices.contains(device) || would_use_metal))
      throw unsupported_error("{} cannot be run on this machine's {} device", preset->name, name_of(device));
    if (gpu_count_of(params) > 1 && !preset->on_several_gpus)
      throw unsupported_error("{} runs on one GPU", preset->name);
  }

  bool prepare(const Preparation& /*with*/, EngineInput& input, Attempt& attempt) const override {
    const ServerPreset& preset = *find_server_preset(input.params);
    if (input.params.contains("url")) return true;
    const bool is_passed_on = preset.takes_dtype
                                  ? KnownParams(input.params).precision < Precision::int8
                                  : spelled(input.params, "command").find("{precision}") != std::string::npos;
    if (input.params.contains("precision") && !is_passed_on)
      throw unsupported_error("{} cannot be told this precision; give it a model that has it", preset.name);
    if (!input.model_path) return true;
    check_model_kind(preset.name, preset.model, *input.model_path);
    if (preset.model == ModelKind::gguf_file) describe_gguf(*input.model_path, attempt.result);
    const auto is_tokenizer = [&](std::string_view name) {
      return std::filesystem::exists(Path(*input.model_path) / name);
    };
    if (preset.model == ModelKind::safetensors_folder &&
        std::ranges::none_of(spellings("tokenizer.json", "tokenizer.model", "vocab.json", "tekken.json"),
                             is_tokenizer))
      throw unsupported_error("{} needs a tokenizer, and this model has none", preset.name);
    return true;
  }

  void run(const EngineSite& site, const EngineInput& input, Attempt& attempt) const override {
    attempt.log.clear();
    attempt.cpu_time = 0;
    if (input.params.contains("url")) return load_outside_server(site, input, attempt);
    Result& result = attempt.result;
    result.setup.value().server["command"] = ServerCommand(site, input, 0).as_recorded();
    try {
      load_own_server(site, input, attempt);
    } catch (const Error& error) {
      if (!*site.kept || error.fault() == Fault::disk_full) throw;
      result.status = dynamic_cast<const StartupTimeout*>(&error) != nullptr ? Status::timeout
                      : error.fault() == Fault::unsupported                  ? Status::unsupported
                                                                             : Status::failed;
      result.error = error.what();
    }
    // A server may still be at work on a request that its client has broken off, so the next point gets
    // another.
    const auto was_broken_off = [](const RequestRow& request) {
      return request.error && request.http_status.value_or(200) == 200;
    };
    if (result.status == Status::ok && std::ranges::none_of(result.requests, was_broken_off)) return;
    auto& server = dynamic_cast<KeptServer&>(**site.kept);
    // Under a generous max_error_rate, a crash near the end would otherwise pass.
    if (result.status != Status::ok || server.has_ended(0.5)) server.explain_failure(result);
    attempt.log += server.stop();
    attempt.has_unseen_processes = attempt.has_unseen_processes || result.status != Status::ok;
    site.kept->reset();
  }

  QualityScore score(const Preparation& with, const EngineInput& job, const QualityOrder& order,
                     Attempt& attempt) const override {
    EngineInput input = job;
    const ServerPreset& preset = *find_server_preset(input.params);
    prepare(with, input, attempt);
    // Its slots would otherwise divide a context that is the point's own, and may be too short.
    if (preset.logprobs == LogprobApi::n_probs) {
      const Params numerics = numerics_of(input.params);
      std::erase_if(input.params, [&](const auto& entry) {
        return entry.first.starts_with("server.") && !numerics.contains(entry.first);
      });
      input.params.insert({{"server.parallel", 1}, {"server.ctx-size", 512}});
    }
    const auto key = api_key_for(with.site, input.params);
    try {
      const ReadyServer& ready = start_server(with.site, input, key, attempt).ready;
      return score_server(with.site, {ready.root, key}, preset.logprobs, ready.model, order);
    } catch (const Error& error) {
      if (!*with.site.kept) throw;
      attempt.log += std::exchange(*with.site.kept, nullptr)->stop();
      throw Error(error.fault(), error.what() + (error.is_refusal() ? "" : last_line(attempt.log)));
    }
  }

  std::vector<std::string> recipe(const Params& params, const std::string& model_path) const override {
    constexpr int kUsualPort = 8080;
    if (params.contains("url")) return {};
    const Wakeup never;
    const ServerCommand command({.scratch = ".", .cancel = never},
                                {.params = params, .model_path = model_path}, kUsualPort);
    return {command_line(command.own_variables(), command.arguments())};
  }

  void name_programs(const EngineSite& site, const EngineInput& input, Launch& launch) const override {
    if (input.params.contains("url") || find_server_preset(input.params) == nullptr) return;
    const ServerCommand command(site, input, 0);
    launch.arguments = command.preset().program.empty() ? command.arguments() : command.with_arguments("");
  }

 private:
#ifdef __APPLE__
  static constexpr bool kIsMac = true;
#else
  static constexpr bool kIsMac = false;
#endif
};

}  // namespace

std::unique_ptr<Adapter> server_adapter() { return std::make_unique<ServerAdapter>(); }

}  // namespace nightbench
