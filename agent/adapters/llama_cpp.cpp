
#include <algorithm>

#include "agent/adapters/adapter.h"
#include "formats/imports.h"
#include "machine/processes/process.h"

namespace nightbench {
namespace {

bool is_llama_option(std::string_view name) {
  return find_parameter(name) == nullptr && engine_declaring(name) == nullptr &&
         !name.starts_with(kEnvironmentPrefix);
}

std::string llama_option(std::string name) {
  static const std::map<std::string, std::string> spelt_otherwise = {
      {"n_batch", "-b"}, {"n_ubatch", "-ub"}, {"type_k", "-ctk"}, {"type_v", "-ctv"}, {"use_mmap", "-mmp"}};
  std::ranges::replace(name, '-', '_');
  if (spelt_otherwise.contains(name)) return spelt_otherwise.at(name);
  const bool is_short =
      is_any_of(name, "b", "ub", "ctk", "ctv", "ngl", "ncmoe", "nkvo", "sm", "mg", "ts", "mmp", "nopo");
  std::ranges::replace(name, '_', '-');
  return (is_short ? "-" : "--") + name;
}

std::vector<std::string> llama_arguments(const EngineSite& site, const EngineInput& input) {
  const Params& params = input.params;
  const KnownParams known(params);
  const bool on_cpu = known.device == Device::cpu;
  std::vector<std::string> words = {
      site.checkout ? (*site.checkout / "build/bin/llama-bench").native() : site.tools.llama_bench,
      "-m",
      input.model_path.value(),
      "-o",
      "jsonl",
      "-t",
      std::to_string(known.threads.value()),
      "-r",
      std::to_string(known.repeats + known.warmup.value_or(0)),
      "-fa",
      known.attn_backend == AttentionKernel::flash ? "1" : "0"};
  if (known.warmup) words.emplace_back("--no-warmup");
  bool places_layers = false;
  for (const auto& [name, value] : params) {
    if (!is_llama_option(name)) continue;
    if (name == "verbose" || name == "progress") {
      if (value != Value(false) && value != Value(0)) words.push_back(llama_option(name));
      continue;
    }
    words.insert(words.end(),
                 {llama_option(name), value.is_bool() ? (value.flag() ? "1" : "0") : value.spelled()});
    places_layers = places_layers || llama_option(name) == "-ngl" || llama_option(name) == "--n-gpu-layers";
  }
  // Even with no layer there, a GPU would be handed large products.
  if (on_cpu) words.insert(words.end(), {"-dev", "none"});
  if (!places_layers) words.insert(words.end(), {"-ngl", on_cpu ? "0" : "999"});
  return words;
}

// "Q4_K - Medium" from "llama 1B Q4_K - Medium", and "F32" from "llama ?B all F32".
std::string file_type_in(const std::string& description) {
  const std::vector<std::string> words = split(description, ' ');
  const auto is_type = [](const std::string& word) {
    const size_t digit = word.find_first_of("0123456789");
    return digit != std::string::npos &&
           is_any_of(word.substr(0, digit), "F", "BF", "Q", "IQ", "TQ", "MXFP", "NVFP");
  };
  return join({std::ranges::find_if(words, is_type), words.end()}, " ");
}

std::optional<Precision> precision_for(const std::string& type) {
  const auto starts = [&](auto... prefixes) { return (type.starts_with(prefixes) || ...); };
  if (starts("F32")) return Precision::fp32;
  if (starts("F16")) return Precision::fp16;
  if (starts("BF16")) return Precision::bf16;
  if (starts("Q8")) return Precision::int8;
  return starts("Q4", "IQ4") ? std::optional(Precision::int4) : std::nullopt;
}

void take_llama_provenance(const Result& row, bool precision_is_stated, Result& result) {
  const auto text = [&](const char* name) { return spelled(row.params, name); };
  const Value& device = param(result.params, "device");
  const bool found_gpu = row.origin->hardware.contains("name") && device.spelled() == text("device");
  if (device != Value("cpu") && !found_gpu)
    throw unsupported_error("this llama-bench ran on '{}', and on no {} device", text("backends"),
                            device.spelled());
  const std::string type = file_type_in(text("model_type"));
  const std::optional<Precision> precision = precision_for(type);
  if (precision_is_stated && precision != precision_of(result))
    throw unsupported_error("the GGUF file is '{}', and llama.cpp cannot run it as {}", text("model_type"),
                            param(result.params, "precision").spelled());
  result.params.erase("precision");
  if (precision) result.params["precision"] = name_of(*precision);
  if (!type.empty()) result.types.weights = type;
  if (!type.empty() && precision.value_or(Precision::int4) >= Precision::int8)
    result.types.quantization = type;
  if (!text("type_k").empty())
    result.types.kv_cache =
        text("type_k") == text("type_v") ? text("type_k") : text("type_k") + ", " + text("type_v");
  result.code.commit = row.code.commit;
  result.code.commit_number = row.code.commit_number;
  if (row.code.commit_number)
    result.code.libraries["llama.cpp"] = fmt::format("b{}", *row.code.commit_number);
  result.model = {.architecture = split(text("model_type"), ' ').front(), .parameters = row.model.parameters};
}

// Nothing, with the attempt ended, if the tool did not give one row.
std::optional<Result> run_llama_test(const EngineSite& site, const EngineInput& input,
                                     const std::vector<std::string>& test, Attempt& attempt) {
  std::vector<std::string> words = llama_arguments(site, input);
  words.insert(words.end(), test.begin(), test.end());
  const Path output = site.scratch / "llama-bench.jsonl";
  Attempt part;
  site.run_program(with_output_to(output, words), input, part);
  const std::string rows = try_read_file(output).value_or("");
  attempt.log +=
      shorten(without_secrets(fmt::format("$ {}\n{}{}", join(words, " "), part.log, repair_utf8(rows))),
              kMaxLogBytes / 2);
  attempt.cpu_time += part.cpu_time;
  Result& result = attempt.result;
  result.status = part.result.status;
  result.error = part.result.error;
  result.flags.merge(part.result.flags);
  if (part.result.disturbance) add_disturbance(result, *part.result.disturbance);
  for (const auto& [name, samples] : part.result.metrics) {
    double& total =
        result.metrics.try_emplace(name, Samples{samples.unit, {0}, {}}).first->second.values.front();
    total = samples.unit == "s" ? total + samples.values.front() : std::max(total, samples.values.front());
  }
  if (result.status == Status::failed && says_out_of_memory(part.log)) result.status = Status::oom;
  if (result.status != Status::ok) return std::nullopt;
  const ImportedFile read = read_import(rows, "llama-bench's output");
  if (read.results.size() != 1)
    throw input_error("llama-bench ran {} tests for one point; put a list of values under matrix",
                      read.results.size());
  return from_record(read.results.front().record);
}

class LlamaCppAdapter : public Adapter {
 public:
  void check(const Path& engine_folder, const Params& params) const override;
  // Prefill in one process, and decode at the prompt's depth in another.
  void run(const EngineSite& site, const EngineInput& input, Attempt& attempt) const override;
  void name_programs(const EngineSite& site, const EngineInput& /*input*/, Launch& launch) const override {
    if (!site.checkout) launch.arguments = {site.tools.llama_bench};
  }
};

void LlamaCppAdapter::check(const Path& /*engine_folder*/, const Params& params) const {
  const KnownParams known(params);
  if (known.batch > 1)
    throw unsupported_error("llama-bench decodes one sequence, so batch must be 1; its -b is batch_size");
  if (known.attn_backend == AttentionKernel::mem_efficient)
    throw unsupported_error("llama.cpp has flash and math attention, but not mem_efficient");
  for (const auto& entry : params) {
    std::string name = entry.first;
    std::ranges::replace(name, '-', '_');
    if (is_any_of(name, "n_prompt", "p", "n_gen", "n", "pg", "n_depth", "d", "repetitions", "r", "output",
                  "o", "flash_attn", "fa", "no_warmup", "t", "m", "dev"))
      throw unsupported_error(
          "{} follows from model, device, threads, prompt_len, new_tokens, repeats, warmup and attn_backend; "
          "set those",
          entry.first);
  }
}

void LlamaCppAdapter::run(const EngineSite& site, const EngineInput& input, Attempt& attempt) const {
  if (const std::string name = Path(input.model_path.value()).filename();
      name.find("-00001-of-") != std::string::npos)
    throw unsupported_error(
        "{} is one part of a model, and its hash would not cover the rest; join them with llama-gguf-split "
        "--merge",
        name);
  const std::string program = llama_arguments(site, input).front();
  if (!can_run(program))
    throw unsupported_error("there is no {}{}", program,
                            site.checkout ? "" : "; name it with --llama-bench or NIGHTBENCH_LLAMA_BENCH");
  const KnownParams known(input.params);
  const std::string prompt = std::to_string(known.prompt_len);
  const size_t steps = known.new_tokens - 1;
  const Seconds deadline = steady_now() + site.timeout;
  EngineSite within_deadline = site;
  attempt.log.clear();
  attempt.cpu_time = 0;
  std::vector<std::vector<std::string>> tests = {{"-p", prompt, "-n", "0"}};
  if (steps > 0) tests.push_back({"-p", "0", "-n", std::to_string(steps), "-d", prompt});
  for (const std::vector<std::string>& test : tests) {
    auto row = run_llama_test(within_deadline, input, test, attempt);
    if (!row) return;
    within_deadline.timeout = std::max(deadline - steady_now(), 0.001);
    take_llama_provenance(*row, site.precision_is_stated, attempt.result);
    for (auto& [name, samples] : row->metrics) {
      for (size_t warmup = 0; warmup < known.warmup.value_or(0); ++warmup) samples.warmups.insert(warmup);
      attempt.result.metrics[name] = std::move(samples);
    }
  }
}

}  // namespace

std::unique_ptr<Adapter> llama_cpp_adapter() { return std::make_unique<LlamaCppAdapter>(); }

}  // namespace nightbench
