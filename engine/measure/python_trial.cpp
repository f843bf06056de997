#include "engine/measure/python_trial.h"

#include <algorithm>
#include <cstring>
#include <iostream>

#include "base/json.h"
#include "engine/measure/fingerprint.h"
#include "engine/measure/phases.h"
#include "engine/measure/trial_rules.h"
#include "engine/quality/scoring.h"
#include "machine/device_meter.h"

namespace nightbench {
namespace {

struct RunnerGone : std::exception {};

Json read_answer() {
  std::string line;
  if (!std::getline(std::cin, line) || std::cin.eof()) throw RunnerGone();
  return parse_json(line);
}

Json call_runner(const char* function, const Json& arguments = Json::array()) {
  std::cout << canonical_json({function, arguments}) << '\n' << std::flush;
  return read_answer();
}

// Empty if the model cannot be fed the fingerprint's tokens.
std::vector<double> runners_fingerprint(size_t vocabulary) {
  const Json answer =
      call_runner("logits_after", {seeded_tokens(0, 0, kFingerprintTokens, vocabulary), kFingerprintPrefill});
  std::vector<double> logits;
  for (const Json& logit : answer) logits.push_back(logit.is_null() ? NAN : decoded<double>(logit));
  return logits.empty() ? logits : fingerprint_of(logits);
}

// The cache of nightbench_model.py, which keeps and reads what lies behind a sliding window too.
bool uses_own_cache(const EngineInput& job, const KnownParams& known) {
  return !known.dynamic || known.dynamic_length_multiplier > 0 ||
         known.attn_backend == AttentionKernel::mem_efficient ||
         std::ranges::count(job.named, "dynamic") > 0 ||
         std::ranges::count(job.named, "dynamic_length_multiplier") > 0;
}

// Known for a model that the native engine can describe, with float weights. A framework does not say
// which experts ran.
std::optional<GenerationCost> known_cost(const EngineInput& job) {
  if (!job.model_path || runs_own_program(job.params) || is_quantized(KnownParams(job.params).precision))
    return std::nullopt;
  try {
    Workload workload(*job.model_path, with_defaults(job.params));
    if (workload.model.config.experts) return std::nullopt;
    if (uses_own_cache(job, workload.known)) {
      for (AttentionConfig& kind : workload.model.config.attention) kind.window = 0;
    }
    return generation_cost(workload.model, workload.settings, std::vector<StepWork>(workload.new_tokens));
  } catch (const Error&) {
    return std::nullopt;
  }
}

std::optional<DeviceLimits> limits_of_all_devices(const EngineInput& job) {
  std::optional<DeviceLimits> limits = job.calibration.limits;
  if (!limits) return limits;
  const auto count = static_cast<double>(gpu_count_of(job.params));
  limits->bytes_a_second *= count;
  limits->operations_a_second *= count;
  if (limits->half_operations_a_second) *limits->half_operations_a_second *= count;
  return limits;
}

}  // namespace

void conduct_python_trial(const Emit& emit) try {
  const Json start = read_answer();
  const auto job = decoded<EngineInput>(start.at("job"));
  const KnownParams params(job.params);
  const std::optional<GenerationCost> cost = known_cost(job);
  const std::optional<DeviceLimits> limits = limits_of_all_devices(job);
  if (limits) emit_limits(*limits, emit);
  const auto vocabulary = decoded<size_t>(start.at("vocabulary"));
  bool has_prompt = false;
  DeviceMeter meter(params.device, job.gpus);
  const Generate generate = [&](const GenerationRequest& request) {
    if (!std::exchange(has_prompt, true))
      call_runner("set_prompt", {std::vector(request.prompt.begin(), request.prompt.end()), params.batch});
    const Json answer = call_runner("generate", Json::array({request.steps}));
    if (const auto share = meter.share_at_power_limit())
      emit(SamplesEvent{"gpu.at_power_limit", "", {*share}, request.is_warmup});
    TimedGeneration timed{decoded<std::vector<Seconds>>(answer.at("token_times")),
                          decoded<std::vector<Token>>(answer.at("tokens")),
                          decoded<bool>(answer.at("finite"))};
    if (cost && limits && request.is_whole && !timed.token_times.empty())
      report_shares(*cost, *limits, params.precision, timed.token_times, request.is_warmup, emit);
    return timed;
  };
  const TrialOutput output = run_generations(params, vocabulary, generate, emit);
  if (cost) report_decode_work(*cost, params, emit);
  if (output.fault.empty()) {
    const auto untimed = [](size_t steps) { call_runner("generate", Json::array({steps})); };
    report_energy({[&] { return meter.joules(); }, untimed, [&] { return meter.energy_window(); }}, params,
                  emit);
    call_runner("after_timing");
  }
  report_output(output, output.fault.empty() ? runners_fingerprint(vocabulary) : std::vector<double>(), emit);
} catch (const RunnerGone&) {  // NOLINT(bugprone-empty-catch): see the header
}

// The runner puts each step's logits into a file, as fp32, since they would be slow as JSON.
void conduct_python_scoring() try {
  constexpr size_t kBatch = 4;
  const auto vocabulary = decoded<size_t>(read_answer().at("vocabulary"));
  const Path file = beside_events("logits");
  const auto follow = [&](const std::vector<Token>& prompts, size_t steps, const ChooseTokens& choose) {
    for (Json has_logits = call_runner("follow", {prompts, kBatch, steps, file.native()});
         has_logits == true;) {
      const std::string bytes = read_file(file, 2 * kBatch * vocabulary * sizeof(float));
      std::vector<float> logits(bytes.size() / sizeof(float));
      std::memcpy(logits.data(), bytes.data(), logits.size() * sizeof(float));
      has_logits = call_runner("go_on", choose(logits));
    }
  };
  const QualityScore score = score_logits(
      read_quality_order(), [&](const WindowShape&) { return LogitSource{vocabulary, kBatch, follow}; });
  write_file(beside_events(kQualityScoreFile), to_json_text(score));
} catch (const RunnerGone&) {  // NOLINT(bugprone-empty-catch): see the header
}

}  // namespace nightbench
