#include "agent/adapters/llama_command.h"

#include <algorithm>

#include "base/ranges.h"
#include "core/known_params.h"

namespace nightbench {
namespace {

bool is_llama_option(std::string_view name) {
  return find_parameter(name) == nullptr && engine_declaring(name) == nullptr &&
         !name.starts_with(kEnvironmentPrefix);
}

// From an option's long or short name, or the name that llama-bench's output has for it.
std::string long_llama_option(std::string name) {
  static const std::map<std::string, std::string> long_names = {{"b", "batch-size"},
                                                                {"n-batch", "batch-size"},
                                                                {"ub", "ubatch-size"},
                                                                {"n-ubatch", "ubatch-size"},
                                                                {"ctk", "cache-type-k"},
                                                                {"type-k", "cache-type-k"},
                                                                {"ctv", "cache-type-v"},
                                                                {"type-v", "cache-type-v"},
                                                                {"mmp", "mmap"},
                                                                {"use-mmap", "mmap"},
                                                                {"dio", "direct-io"},
                                                                {"use-direct-io", "direct-io"},
                                                                {"lm", "load-mode"},
                                                                {"lzm", "lazy-mode"},
                                                                {"ngl", "n-gpu-layers"},
                                                                {"gpu-layers", "n-gpu-layers"},
                                                                {"ncmoe", "n-cpu-moe"},
                                                                {"cmoe", "cpu-moe"},
                                                                {"nkvo", "no-kv-offload"},
                                                                {"nopo", "no-op-offload"},
                                                                {"sm", "split-mode"},
                                                                {"mg", "main-gpu"},
                                                                {"ts", "tensor-split"},
                                                                {"ot", "override-tensor"},
                                                                {"C", "cpu-mask"},
                                                                {"embd", "embeddings"},
                                                                {"fitt", "fit-target"},
                                                                {"fitc", "fit-ctx"},
                                                                {"kvu", "kv-unified"},
                                                                {"tb", "threads-batch"},
                                                                {"v", "verbose"},
                                                                {"p", "n-prompt"},
                                                                {"n", "n-gen"},
                                                                {"d", "n-depth"},
                                                                {"r", "repetitions"},
                                                                {"o", "output"},
                                                                {"fa", "flash-attn"},
                                                                {"t", "threads"},
                                                                {"m", "model"},
                                                                {"dev", "device"},
                                                                {"c", "ctx-size"},
                                                                {"np", "parallel"},
                                                                {"hf", "hf-repo"},
                                                                {"hfr", "hf-repo"},
                                                                {"hff", "hf-file"},
                                                                {"oe", "output-err"}};
  std::ranges::replace(name, '_', '-');
  return (is_any_of(name, "pg", "pps", "tgs", "npp", "ntg", "npl") ? "-" : "--") +
         lookup(long_names, name).value_or(name);
}

bool is_off(const Value& value) { return value == Value(false) || value == Value(0); }

}  // namespace

LlamaCommand::LlamaCommand(const EngineSite& site, const EngineInput& input)
    : input_(input), is_batched_(KnownParams(input.params).batch > 1) {
  Path program = site.checkout ? *site.checkout / "build/bin/llama-bench" : Path(site.tools.llama_bench);
  program_ = is_batched_ ? program.replace_filename("llama-batched-bench") : program;
  for (const auto& [name, value] : input.params) {
    if (is_llama_option(name) && !options_.emplace(long_llama_option(name), value).second)
      throw unsupported_error("{} is set under two names", long_llama_option(name));
  }
}

void LlamaCommand::check(const Params& params) {
  for (const auto& entry : params) {
    if (is_llama_option(entry.first) &&
        is_any_of(long_llama_option(entry.first), "--n-prompt", "--n-gen", "-pg", "--n-depth",
                  "--repetitions", "--output", "--flash-attn", "--no-warmup", "--threads", "--model",
                  "--device", "--hf-repo", "--hf-file", "-npp", "-ntg", "-npl", "--ctx-size", "--parallel",
                  "--output-format")) {
      throw unsupported_error(
          "{} follows from model, device, threads, batch, prompt_len, new_tokens, repeats, warmup and "
          "attn_backend; set those",
          entry.first);
    }
  }
}

std::vector<std::string> LlamaCommand::words_for(const std::string& option, const Value& value,
                                                 bool has_bare_switches) {
  const bool is_bare = is_any_of(option, "--verbose", "--progress");
  if (!has_bare_switches && !is_bare)
    return {option, value.is_bool() ? (value.flag() ? "1" : "0") : value.spelled()};
  const bool has_opposite = is_any_of(option, "--mmap", "--direct-io", "--kv-unified", "--repack");
  if (is_bare || has_opposite || option.starts_with("--no-") ||
      is_any_of(option, "--swa-full", "--cpu-moe", "--mlock", "-pps", "-tgs") ||
      (value.is_bool() && option != "--cpu-strict")) {
    if (!is_off(value)) return {option};
    return has_opposite ? std::vector{"--no-" + option.substr(2)} : std::vector<std::string>();
  }
  // llama-bench keeps the comma for its own lists.
  std::string text = value.is_bool() ? (value.flag() ? "1" : "0") : value.spelled();
  if (option == "--tensor-split") std::ranges::replace(text, '/', ',');
  if (option == "--override-tensor") std::ranges::replace(text, ';', ',');
  return {option, text};
}

std::vector<std::string> LlamaCommand::with_test(const std::vector<std::string>& test) const {
  const KnownParams known(input_.params);
  const bool flash = known.attn_backend == AttentionKernel::flash;
  const std::string threads = std::to_string(known.threads.value());
  std::vector<std::string> words = {program_, "-m", input_.model_path.value()};
  const auto add = [&](const std::vector<std::string>& more) {
    words.insert(words.end(), more.begin(), more.end());
  };
  if (is_batched_) {
    add({"--output-format", "jsonl", "-t", threads, "-fa", flash ? "on" : "off"});
  } else {
    add({"-o", "jsonl", "-t", threads, "-r", std::to_string(known.repeats + known.warmup.value_or(0)), "-fa",
         flash ? "1" : "0"});
    if (known.warmup) add({"--no-warmup"});
  }
  for (const auto& [option, value] : options_) add(words_for(option, value, is_batched_));
  // Even with no layer there, a GPU would be handed large products.
  if (known.device == Device::cpu) add({"-dev", "none"});
  if (!options_.contains("--n-gpu-layers")) add({"-ngl", known.device == Device::cpu ? "0" : "999"});
  add(test);
  return words;
}

bool LlamaCommand::respell(const std::string& option) {
  if (std::exchange(was_respelt_, true)) return false;
  if (option == "--load-mode") {
    const std::string mode = spelled(options_, option);
    if (!is_any_of(mode, "none", "mmap", "dio")) return false;
    options_.erase(option);
    options_["--mmap"] = mode == "mmap";
    if (mode == "dio") options_["--direct-io"] = true;
    return true;
  }
  if (!is_any_of(option, "--mmap", "--no-mmap", "--direct-io", "--no-direct-io")) return false;
  const bool maps = !is_off(lookup(options_, "--mmap").value_or(true));
  const bool is_direct = !is_off(lookup(options_, "--direct-io").value_or(false));
  options_.erase("--mmap");
  options_.erase("--direct-io");
  return options_.emplace("--load-mode", is_direct ? "dio" : maps ? "mmap" : "none").second;
}

std::optional<Value> LlamaCommand::option(const std::string& name) const { return lookup(options_, name); }

Params LlamaCommand::as_server() const {
  Params params = input_.params;
  std::erase_if(params, [](const auto& entry) {
    return !entry.first.starts_with(kEnvironmentPrefix) &&
           !is_any_of(entry.first, "model", "device", "threads", "gpu_count");
  });
  params["engine"] = "server";
  params["server"] = "llama.cpp";
  params["program"] = Path(program_).replace_filename("llama-server").native();
  params["server.flash-attn"] =
      KnownParams(input_.params).attn_backend == AttentionKernel::flash ? "on" : "off";
  for (const auto& [name, value] : numerics_of(input_.params)) {
    const std::vector<std::string> words =
        is_llama_option(name) ? words_for(long_llama_option(name), value, true) : std::vector<std::string>();
    if (!words.empty())
      params["server." + words.front().substr(2)] = words.size() > 1 ? Value(words.back()) : Value(true);
  }
  return with_defaults(params);
}

}  // namespace nightbench
