#include "core/serving/presets.h"

#include "base/text.h"

namespace nightbench {
namespace {

constexpr const char* kIgnoreEos = R"("ignore_eos":true)";

ServerPreset llama_server_preset() {
  return {.name = "llama.cpp",
          .model = ModelKind::gguf_file,
          .program = "llama-server",
          .built_program = "build/bin/llama-server",
          .arguments =
              "--model {model} --host 127.0.0.1 --port {port} --threads {threads} "
              "--n-gpu-layers {gpu_layers} --metrics",
          .devices = {{Device::cpu, "--device none"}, {Device::cuda, ""}, {Device::metal, ""}},
          .on_several_gpus = "",
          .negates_options = true,
          .version_path = "/props",
          .version_key = "build_info",
          .model_name = "model",
          .full_length = kIgnoreEos,
          .tokenizes = true,
          .queue_gauge = "llamacpp:requests_deferred",
          .cache_gauge = "llamacpp:kv_cache_usage_ratio",
          .logprobs = LogprobApi::n_probs};
}

// Each build of vLLM is for one kind of device, and has no option to choose another.
ServerPreset vllm_preset() {
  return {.name = "vllm",
          .model = ModelKind::safetensors_folder,
          .program = "vllm",
          .built_program = ".venv/bin/vllm",
          .arguments = "serve {model} --host 127.0.0.1 --port {port} --enable-prompt-tokens-details",
          .devices = {{Device::cpu, ""}, {Device::cuda, ""}},
          .on_several_gpus = "--tensor-parallel-size {gpu_count}",
          .environment = {{"VLLM_NO_USAGE_STATS", "1"}, {"VLLM_HOST_IP", "127.0.0.1"}},
          .takes_dtype = true,
          .negates_options = true,
          .version_path = "/version",
          .full_length = kIgnoreEos,
          .tokenizes = true,
          .queue_gauge = "vllm:num_requests_waiting",
          .cache_gauge = "vllm:kv_cache_usage_perc",
          .logprobs = LogprobApi::prompt_logprobs};
}

ServerPreset sglang_preset() {
  return {.name = "sglang",
          .model = ModelKind::safetensors_folder,
          .program = "sglang",
          .built_program = ".venv/bin/sglang",
          .arguments =
              "serve --model-path {model} --host 127.0.0.1 --port {port} --enable-metrics "
              "--enable-cache-report",
          .devices = {{Device::cpu, "--device cpu"}, {Device::cuda, "--device cuda"}},
          .on_several_gpus = "--tp-size {gpu_count}",
          .environment = {{"SGLANG_USE_CPU_ENGINE", "{on_cpu}"}},
          .takes_dtype = true,
          .version_path = "/server_info",
          .full_length = kIgnoreEos,
          .tokenizes = true,
          .queue_gauge = "sglang:num_queue_reqs",
          .cache_gauge = "sglang:token_usage",
          .logprobs = LogprobApi::input_logprobs};
}

// Ollama puts a completion's prompt into the chat template too, so that API has no advantage.
ServerPreset ollama_preset() {
  return {.name = "ollama",
          .model = ModelKind::gguf_file,
          .program = "ollama",
          .built_program = "ollama",
          .arguments = "serve",
          .devices = {{Device::cpu, ""}, {Device::cuda, ""}, {Device::metal, ""}},
          .on_several_gpus = "",
          .environment = {{"OLLAMA_SCHED_SPREAD", "1"},
                          {"OLLAMA_HOST", "127.0.0.1:{port}"},
                          {"OLLAMA_MODELS", "{scratch}/models"},
                          {"OLLAMA_KEEP_ALIVE", "-1"},
                          {"OLLAMA_NO_CLOUD", "1"},
                          {"HOME", "{scratch}"}},
          .variable_prefix = "OLLAMA_",
          .ready_path = "/api/version",
          .import_file = "FROM \"{model}\"\nPARAMETER num_thread {threads}\nPARAMETER num_gpu {gpu_layers}\n",
          .import_arguments = "create model --file {scratch}/import",
          .loads_lazily = true,
          .version_path = "/api/version",
          .model_name = "model",
          .api = Api::chat};
}

ServerPreset mlx_lm_preset() {
  return {.name = "mlx-lm",
          .model = ModelKind::safetensors_folder,
          .program = "mlx_lm",
          .built_program = ".venv/bin/mlx_lm",
          .arguments = "server --model {model} --host 127.0.0.1 --port {port}",
          .devices = {{Device::cpu, ""}, {Device::cuda, ""}, {Device::metal, ""}},
          .prefers_metal = true,
          .loads_lazily = true,
          .version_arguments = "--version",
          .model_name = "default_model"};
}

ServerPreset transformers_preset() {
  return {.name = "transformers",
          .model = ModelKind::safetensors_folder,
          .program = "transformers",
          .built_program = ".venv/bin/transformers",
          .arguments = "serve {model} --host 127.0.0.1 --port {port}",
          .devices = {{Device::cpu, "--device cpu"},
                      {Device::cuda, "--device cuda:0"},
                      {Device::metal, "--device mps"}},
          .on_several_gpus = "--device auto",
          .environment = {{"OMP_NUM_THREADS", "{threads}"}},
          .takes_dtype = true,
          .negates_options = true,
          .loads_lazily = true,
          .version_arguments = "version",
          .model_name = "{model}",
          .full_length = R"("generation_config":"{\"min_new_tokens\":{max_tokens}}")"};
}

// What such a server supports is found out by asking it.
ServerPreset unknown_server(const char* name) {
  return {.name = name,
          .devices = {{Device::cpu, ""}, {Device::cuda, ""}, {Device::metal, ""}},
          .on_several_gpus = "",
          .api = Api::automatic,
          .full_length = kIgnoreEos,
          .tokenizes = true};
}

}  // namespace

const std::vector<ServerPreset>& server_presets() {
  static const std::vector<ServerPreset> all = {
      llama_server_preset(), vllm_preset(),         sglang_preset(),          ollama_preset(),
      mlx_lm_preset(),       transformers_preset(), unknown_server("custom"), unknown_server("url")};
  return all;
}

const ServerPreset* find_server_preset(const Params& params) {
  return find_by(server_presets(), spelled(params, "server"), &ServerPreset::name);
}

}  // namespace nightbench
