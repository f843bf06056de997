#include "engine/measure/trial.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstdio>

#include "base/units.h"
#include "core/fingerprint.h"
#include "engine/measure/fingerprint.h"
#include "engine/measure/phases.h"
#include "engine/measure/trial_rules.h"
#include "engine/model/cost.h"

namespace nightbench {
namespace {

// Times a back end's generations, and reports what only the native engine knows of each.
class NativeGenerator {
 public:
  NativeGenerator(const Backend& backend, Session& session, const Workload& workload,
                  const Calibration& calibration, const Emit& emit)
      : backend_(backend), session_(session), workload_(workload), calibration_(calibration), emit_(emit) {}

  TimedGeneration operator()(const GenerationRequest& request) {
    Generation generation(request.steps, workload_.settings.batch);
    session_.generate(request.prompt, generation);
    const ThreadPlaces places = session_.thread_places();
    report_condition(request.is_warmup);
    if (!first_) {
      first_ = generation;
      cost_ = generation_cost(workload_.model, workload_.settings, generation.work);
    }
    TimedGeneration timed{std::move(generation.token_times), std::move(generation.tokens)};
    for (size_t sequence = 0; sequence < workload_.settings.batch; ++sequence) {
      if (!all_finite(session_.logits(sequence))) timed.logits_are_finite = false;
    }
    if (request.is_whole && calibration_.limits)
      report_shares(cost_, *calibration_.limits, workload_.settings.precision, timed.token_times,
                    request.is_warmup, emit_);
    if (!request.is_warmup) threads_per_core_ = std::max(threads_per_core_, places.most_on_a_core);
    fmt::print("{} {} tokens in {}{}{}\n", request.is_warmup ? "warm-up: " : "measured:", request.steps,
               format_quantity(timed.token_times.back(), "s"), places.cpus.empty() ? "" : ", on CPU ",
               fmt::join(places.cpus, " "));
    return timed;
  }

  const Generation& first() const { return first_.value(); }
  size_t threads_per_core() const { return threads_per_core_; }

 private:
  void report_condition(bool warmup) const {
    const GpuCondition condition = backend_.condition();
    if (condition.core_clock) emit_(SamplesEvent{"gpu.core_clock", "MHz", {*condition.core_clock}, warmup});
    if (condition.memory_clock)
      emit_(SamplesEvent{"gpu.memory_clock", "MHz", {*condition.memory_clock}, warmup});
    if (const auto capped = condition.is_at_power_limit)
      emit_(SamplesEvent{"gpu.at_power_limit", "", {*capped ? 1.0 : 0.0}, warmup});
    if (!warmup && !condition.throttling.empty()) emit_(FlagsEvent{{Flag::throttled}, condition.throttling});
  }

  const Backend& backend_;
  Session& session_;
  const Workload& workload_;
  const Calibration& calibration_;
  const Emit& emit_;
  std::optional<Generation> first_;
  GenerationCost cost_;
  size_t threads_per_core_ = 0;
};

ModelShape shape_of(const Model& model) {
  const ModelConfig& config = model.config;
  return {name_of(config.architecture), config.hidden, config.layers.size(), model.parameters()};
}

// As means over the layers that have experts, and over the steps.
void report_experts(const ExpertsConfig& experts, std::span<const StepWork> steps, const Emit& emit) {
  for (const auto& [metric, phase] : {std::pair("prefill.distinct_experts", steps.first(1)),
                                      {"decode.distinct_experts", steps.subspan(1)}}) {
    double sum = 0;
    for (const StepWork& work : phase) sum += static_cast<double>(work.layer_experts);
    if (!phase.empty())
      emit(SamplesEvent{metric, "", {sum / static_cast<double>(phase.size() * experts.layers)}});
  }
}

void report_work(const Workload& workload, const Generation& generation, const Compiled& compiled,
                 const Emit& emit) {
  const Settings& settings = workload.settings;
  emit(SamplesEvent{"cache_bytes", "B", {cache_bytes(workload.model.config, settings)}});
  if (const auto& experts = workload.model.config.experts) report_experts(*experts, generation.work, emit);
  if (settings.compile) {
    emit(SamplesEvent{"compile.latency", "s", {compiled.seconds}});
    emit(SamplesEvent{"compile.plans", "", {static_cast<double>(compiled.plans)}});
  }
  if (settings.budget > 0) {
    size_t rows = 0;
    for (const StepWork& work : generation.work) rows += work.rows;
    emit(SamplesEvent{"refinement.mean_steps",
                      "",
                      {static_cast<double>(rows) / static_cast<double>(generation.tokens.size())}});
    const size_t most = std::ranges::max(mapped(generation.work, &StepWork::passes));
    emit(SamplesEvent{"refinement.max_steps", "", {static_cast<double>(most)}});
  }
  report_decode_work(generation_cost(workload.model, settings, generation.work), workload.known, emit);
}

}  // namespace

void run_trial(Backend& backend, const Workload& workload, const Calibration& calibration, const Emit& emit,
               std::optional<Seconds> energy_window) {
  emit(ModelEvent{shape_of(workload.model)});
  emit(TypesEvent{number_types(backend, workload)});
  if (calibration.limits) emit_limits(*calibration.limits, emit);
  const Seconds start = steady_now();
  const auto loaded = load_within_memory(backend, workload);
  auto session = loaded->start(workload.settings);
  emit(SamplesEvent{"load.latency", "s", {steady_now() - start}});
  // From here on the log stays in its buffer: each write would wake its reader just as a generation starts.
  fmt::print("loaded {}\n", workload.path.native());
  std::fflush(stdout);

  NativeGenerator generator(backend, *session, workload, calibration, emit);
  const TrialOutput output =
      run_generations(workload.known, workload.model.config.vocabulary, std::ref(generator), emit);
  report_work(workload, generator.first(), session->compiled(), emit);
  if (generator.threads_per_core() > 0)
    emit(SamplesEvent{"cpu.threads_per_core", "", {static_cast<double>(generator.threads_per_core())}});
  const auto generate = [&](size_t steps) {
    Generation generation(steps, workload.settings.batch);
    session->generate(output.prompt, generation);
  };
  const auto window = [&] { return energy_window.value_or(backend.energy_window()); };
  report_energy({[&] { return backend.joules(); }, generate, window}, workload.known, emit);
  report_memory(backend, *session, workload, output.prompt, generator.first(), emit);
  session.reset();
  const std::vector<double> fingerprint = take_fingerprint(*loaded, workload);
  if (report_output(output, fingerprint, emit) && calibration.exact_fingerprint.size() == fingerprint.size())
    emit(SamplesEvent{
        "quality.logit_error", "", {relative_error(fingerprint, calibration.exact_fingerprint)}});
}

}  // namespace nightbench
