#pragma once

// What nightbench knows of each inference server: how to start it, when it is ready, and what it supports.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/engine.h"

namespace nightbench {

enum class Api { automatic, completions, chat };
constexpr auto names_of(Api /*unused*/) { return spellings("auto", "completions", "chat"); }

// How a server tells the probabilities of given tokens: llama-server's `n_probs`, vLLM's `prompt_logprobs`,
// or SGLang's `input_top_logprobs`.
enum class LogprobApi { none, n_probs, prompt_logprobs, input_logprobs };

// Commands are words between spaces. In them, in `environment` and in `import_file`, the agent fills in
// {model}, {port}, {threads}, {gpu_layers} (0 on a CPU), {on_cpu} (1 or 0) and {scratch}, a folder that lasts
// as long as the server.
struct ServerPreset {
  std::string name;  // the value of the `server` parameter
  ModelKind model = ModelKind::anything_or_none;
  std::string program{};        // looked up on the PATH; empty for `custom` and `url`
  std::string built_program{};  // where a commit's build is expected to leave it
  std::string arguments{};
  std::map<Device, std::string> devices{};  // those that it runs on, each with further arguments
  // Further arguments for a {gpu_count} above 1. Nothing if it runs on only one GPU.
  std::optional<std::string> on_several_gpus{};
  bool prefers_metal = false;  // on a Mac it cannot be kept to the CPU
  std::map<std::string, std::string> environment{};
  bool takes_dtype = false;       // it has --dtype, so `precision` can be set
  bool negates_options = false;   // server.NAME: false is --no-NAME, and not just left out
  std::string variable_prefix{};  // if set, server.NAME is an environment variable and no option

  std::string ready_path = "/health";
  // For a server that has to be given its model once it is up: the text of {scratch}/import, and the
  // program's arguments that read it.
  std::string import_file{};
  std::string import_arguments{};
  bool loads_lazily = false;  // it is ready only once it has answered a request
  // The version is under a key of the JSON at a path, or else is what the program prints given some
  // arguments.
  std::string version_path{};
  std::string version_key = "version";
  std::string version_arguments{};

  std::string model_name{};    // as requests name the model; if empty, /v1/models says
  Api api = Api::completions;  // the one that it is measured best with; `automatic` tries both
  // JSON members of a request that keep the server from stopping before {max_tokens}, if it has any.
  std::string full_length{};
  bool tokenizes = false;  // it may have /tokenize
  // In /metrics: how many requests wait, and what share of the KV cache is in use.
  std::string queue_gauge{};
  std::string cache_gauge{};
  LogprobApi logprobs = LogprobApi::none;
};

const std::vector<ServerPreset>& server_presets();
// The preset that `server` names, or null.
const ServerPreset* find_server_preset(const Params& params);

}  // namespace nightbench
