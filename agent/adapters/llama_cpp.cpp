#include <algorithm>

#include "agent/adapters/adapter.h"
#include "agent/adapters/llama_command.h"
#include "agent/adapters/model_facts.h"
#include "base/ranges.h"
#include "core/gguf_names.h"
#include "core/known_params.h"
#include "core/secrets.h"
#include "formats/imports.h"

namespace nightbench {
namespace {

// What follows `label` in the text, to the end of its line.
std::optional<std::string> rest_of_line(const std::string& text, std::string_view label) {
  const size_t at = text.find(label);
  if (at == std::string::npos) return std::nullopt;
  return std::string(trim(text.substr(at + label.size(), text.find('\n', at) - at - label.size())));
}

// Prefill in one process, and decode at the prompt's depth in another.
std::vector<std::vector<std::string>> sequence_tests(const KnownParams& known) {
  const std::string prompt = std::to_string(known.prompt_len);
  std::vector<std::vector<std::string>> tests = {{"-p", prompt, "-n", "0"}};
  if (known.new_tokens > 1)
    tests.push_back({"-p", "0", "-n", std::to_string(known.new_tokens - 1), "-d", prompt});
  return tests;
}

std::vector<std::string> batches_test(const KnownParams& known, size_t batches) {
  const size_t steps = std::max<size_t>(known.new_tokens - 1, 1);
  return {"-c",   std::to_string(known.batch * (known.prompt_len + steps)),
          "-npp", std::to_string(known.prompt_len),
          "-ntg", std::to_string(steps),
          "-npl", join(std::vector(batches, std::to_string(known.batch)), ",")};
}

// One job: the processes that it takes, within one deadline.
class LlamaRun {
 public:
  LlamaRun(const EngineSite& site, const EngineInput& input, Attempt& attempt)
      : site_(site), input_(input), known_(input.params), command_(site, input), attempt_(attempt) {}

  void run() {
    if (!can_run(command_.program()))
      throw unsupported_error("there is no {}{}", command_.program(),
                              site_.checkout ? ""
                              : command_.is_batched()
                                  ? ", which is looked for beside llama-bench"
                                  : "; name it with --llama-bench or NIGHTBENCH_LLAMA_BENCH");
    attempt_.log.clear();
    attempt_.cpu_time = 0;
    describe_gguf(input_.model_path.value(), result_);
    if (result_.types.weights) settle_precision();
    command_.is_batched() ? time_batches() : time_one_sequence();
  }

 private:
  void time_one_sequence() {
    for (const std::vector<std::string>& test : sequence_tests(known_)) {
      const std::vector<Result> rows = run_test(test);
      if (result_.status != Status::ok) return;
      if (rows.size() != 1)
        throw input_error("llama-bench ran {} tests for one point; put a list of values under matrix",
                          rows.size());
      note_provenance(rows.front());
      add_samples_of(rows, known_.warmup.value_or(0));
    }
  }

  // The tool has no repetitions, so it is given the same batch several times. Its own warm-up is only 16
  // tokens.
  void time_batches() {
    note_batched_provenance();
    const size_t warmups = known_.warmup.value_or(1);
    const size_t batches = warmups + known_.repeats;
    const std::vector<Result> rows = run_test(batches_test(known_, batches));
    if (result_.status != Status::ok) return;
    add_samples_of(rows, warmups);
    if (const size_t ran = lookup(result_.metrics, "prefill.latency").value_or(Samples{}).values.size();
        ran != batches)
      throw input_error("llama-batched-bench ran {} of {} batches", ran, batches);
    std::erase_if(result_.metrics, [&](const auto& entry) {
      return known_.new_tokens == 1 &&
             (entry.first.starts_with("decode.") || entry.first.starts_with("generate."));
    });
  }

  void add_samples_of(const std::vector<Result>& rows, size_t warmups) {
    Metrics taken;
    for (const Result& row : rows) {
      for (const auto& [name, samples] : row.metrics) {
        std::vector<double>& values = taken.try_emplace(name, Samples{samples.unit}).first->second.values;
        values.insert(values.end(), samples.values.begin(), samples.values.end());
      }
    }
    for (auto& [name, samples] : taken) {
      for (size_t warmup = 0; warmup < warmups; ++warmup) samples.warmups.insert(warmup);
      result_.metrics[name] = std::move(samples);
    }
  }

  // Its standard output is left in `output`.
  Attempt run_once(const std::vector<std::string>& words) {
    const Path file = site_.scratch / "llama-bench.jsonl";
    EngineSite within_deadline = site_;
    within_deadline.timeout = std::max(deadline_ - steady_now(), 0.001);
    Attempt part;
    within_deadline.run_program(with_output_to(file, words), input_, part);
    part.output = repair_utf8(try_read_file(file).value_or(""));
    attempt_.cpu_time += part.cpu_time;
    // The end of a long log has the cause.
    const std::string_view log =
        std::string_view(part.log).substr(part.log.size() - std::min(part.log.size(), kMaxLogBytes / 8));
    attempt_.log +=
        shorten(without_secrets(fmt::format("$ {}\n{}{}", join(words, " "), repair_utf8(log), part.output)),
                kMaxLogBytes / 4);
    return part;
  }

  // Returns the tool's rows, or ends the attempt.
  std::vector<Result> run_test(const std::vector<std::string>& test) {
    Attempt part = run_once(command_.with_test(test));
    if (const auto option = refused_option(part)) {
      if (!command_.respell(*option))
        throw unsupported_error("this {} refuses {}", tool(), shorten(*option, 80));
      return run_test(test);
    }
    result_.status = part.result.status;
    result_.error = part.result.error;
    result_.flags.merge(part.result.flags);
    if (part.result.disturbance) add_disturbance(result_, *part.result.disturbance);
    for (const auto& [name, samples] : part.result.metrics) {
      double& total =
          result_.metrics.try_emplace(name, Samples{samples.unit, {0}, {}}).first->second.values.front();
      total = samples.unit == "s" ? total + samples.values.front() : std::max(total, samples.values.front());
    }
    if (result_.status == Status::failed) explain_failure(part.log, test);
    if (result_.status != Status::ok) return {};
    return mapped(read_import(part.output, tool() + "'s output").results,
                  [](const StoredResult& stored) { return from_record(stored.record); });
  }

  static std::optional<std::string> refused_option(const Attempt& part) {
    if (part.result.status != Status::failed) return std::nullopt;
    const auto option = rest_of_line(part.log, "error: invalid parameter for argument: ");
    return option ? option : rest_of_line(part.log, "error: invalid argument: ");
  }

  // llama-bench gives the reason only under -v, which is kept out of timed runs.
  void explain_failure(std::string log, std::vector<std::string> test) {
    if (!command_.is_batched() && !says_out_of_memory(log) &&
        log.find("error: failed to ") != std::string::npos) {
      test.emplace_back("-v");
      if (const Attempt again = run_once(command_.with_test(test)); again.result.status != Status::ok)
        log = again.log;
    }
    for (const std::string& line : split(log, '\n')) {
      const bool is_unknown = line.find("unknown model architecture") != std::string::npos;
      if (!is_unknown && !says_out_of_memory(line) && line.find("error loading model") == std::string::npos)
        continue;
      result_.status = is_unknown                ? Status::unsupported
                       : says_out_of_memory(log) ? Status::oom
                                                 : Status::failed;
      result_.error = shorten(trim(line), 300);
      return;
    }
  }

  // The file decides it.
  void settle_precision() {
    const std::string type = result_.types.weights.value_or("");
    const std::optional<Precision> precision = precision_of_gguf_type(type);
    if (input_.named.contains("precision") && precision != known_.precision)
      throw unsupported_error("the GGUF file is {}, and llama.cpp cannot run it as {}", type,
                              name_of(known_.precision));
    result_.params.erase("precision");
    if (precision) result_.params["precision"] = name_of(*precision);
  }

  void note_build(const std::optional<std::string>& commit, std::optional<int64_t> number) {
    result_.code.commit = commit;
    result_.code.commit_number = number;
    if (number) result_.code.libraries["llama.cpp"] = fmt::format("b{}", *number);
  }

  void note_cache_types(const std::string& keys, const std::string& values) {
    if (!keys.empty()) result_.types.kv_cache = keys == values ? keys : keys + ", " + values;
  }

  void note_provenance(const Result& row) {
    const auto text = [&](const char* name) { return spelled(row.params, name); };
    const bool found_gpu = row.origin->hardware.contains("name") && name_of(known_.device) == text("device");
    if (known_.device != Device::cpu && !found_gpu)
      throw unsupported_error("this llama-bench ran on '{}', and on no {} device", text("backends"),
                              name_of(known_.device));
    set_gguf_type(result_.types, gguf_type_in(text("model_type")));
    settle_precision();
    note_cache_types(text("type_k"), text("type_v"));
    note_build(row.code.commit, row.code.commit_number);
    result_.model = {.architecture = split(text("model_type"), ' ').front(),
                     .parameters = row.model.parameters};
  }

  // Its rows say nothing of its build, its devices or its model.
  void note_batched_provenance() {
    settle_precision();
    note_cache_types(command_.option("--cache-type-k").value_or("f16").spelled(),
                     command_.option("--cache-type-v").value_or("f16").spelled());
    // The line is like "version: 9222 (0a1b2c3d)".
    const Attempt version = run_once({command_.program(), "--version"});
    const std::vector<std::string> words =
        split(rest_of_line(version.log + version.output, "version: ").value_or(""), ' ');
    if (const auto number = words.size() == 2 ? parse_number(words[0]) : std::nullopt;
        number && number->is_integer() && words[1].size() > 2)
      note_build(words[1].substr(1, words[1].size() - 2), number->integer());
    if (known_.device == Device::cpu) return;
    const std::string devices = run_once({command_.program(), "--list-devices"}).output;
    const auto lists = [&](const std::string& name) {
      return devices.find("  " + name) != std::string::npos;
    };
    if (known_.device == Device::cuda ? !lists(fmt::format("CUDA{}:", gpu_count_of(input_.params) - 1))
                                      : !lists("MTL") && !lists("Metal"))
      throw unsupported_error("this {} does not find the job's {} device", tool(), name_of(known_.device));
  }

  std::string tool() const { return command_.is_batched() ? "llama-batched-bench" : "llama-bench"; }

  const EngineSite& site_;
  const EngineInput& input_;
  KnownParams known_;
  LlamaCommand command_;
  Attempt& attempt_;
  Result& result_ = attempt_.result;
  Seconds deadline_ = steady_now() + site_.timeout;
};

class LlamaCppAdapter : public Adapter {
 public:
  void check(const Path& /*engine_folder*/, const Params& params) const override {
    if (KnownParams(params).attn_backend == AttentionKernel::mem_efficient)
      throw unsupported_error("llama.cpp has flash and math attention, but not mem_efficient");
    LlamaCommand::check(params);
  }

  void run(const EngineSite& site, const EngineInput& input, Attempt& attempt) const override {
    LlamaRun(site, input, attempt).run();
  }

  // llama-bench gives no logits, so the llama-server beside it is asked.
  QualityScore score(const Preparation& with, const EngineInput& job, const QualityOrder& order,
                     Attempt& attempt) const override {
    EngineInput input = job;
    input.params = LlamaCommand(with.site, job).as_server();
    if (const std::string program = spelled(input.params, "program"); !can_run(program))
      throw unsupported_error("there is no {}, which is looked for beside llama-bench to give the logits",
                              program);
    return adapter_for(input.params).score(with, input, order, attempt);
  }

  std::vector<std::string> recipe(const Params& params, const std::string& model_path) const override {
    const Wakeup never;
    const EngineInput input{.params = params, .model_path = model_path};
    const LlamaCommand command({.cancel = never}, input);
    const KnownParams known(params);
    return mapped(command.is_batched() ? std::vector(1, batches_test(known, 1)) : sequence_tests(known),
                  [&](const std::vector<std::string>& test) {
                    return command_line(environment_for(params), command.with_test(test));
                  });
  }

  void name_programs(const EngineSite& site, const EngineInput& input, Launch& launch) const override {
    if (!site.checkout) launch.arguments = {LlamaCommand(site, input).program()};
  }
};

}  // namespace

std::unique_ptr<Adapter> llama_cpp_adapter() { return std::make_unique<LlamaCppAdapter>(); }

}  // namespace nightbench
