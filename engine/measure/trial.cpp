#include "engine/measure/trial.h"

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
    report_condition(request.is_warmup);
    if (!first_) {
      first_ = generation;
      cost_ = generation_cost(workload_.model, workload_.settings, generation.refinement);
    }
    TimedGeneration timed{std::move(generation.token_times), std::move(generation.tokens)};
    for (size_t sequence = 0; sequence < workload_.settings.batch; ++sequence) {
      if (!all_finite(session_.logits(sequence))) timed.logits_are_finite = false;
    }
    if (request.is_whole && calibration_.limits)
      report_shares(cost_, *calibration_.limits, workload_.settings.precision, timed.token_times,
                    request.is_warmup, emit_);
    fmt::print("{} {} tokens in {}\n", request.is_warmup ? "warm-up: " : "measured:", request.steps,
               format_quantity(timed.token_times.back(), "s"));
    return timed;
  }

  const Generation& first() const { return first_.value(); }

 private:
  void report_condition(bool warmup) const {
    const GpuCondition condition = backend_.condition();
    if (condition.core_clock) emit_(SamplesEvent{"gpu.core_clock", "MHz", {*condition.core_clock}, warmup});
    if (condition.memory_clock)
      emit_(SamplesEvent{"gpu.memory_clock", "MHz", {*condition.memory_clock}, warmup});
    if (!warmup && !condition.throttling.empty()) emit_(FlagsEvent{{Flag::throttled}, condition.throttling});
  }

  const Backend& backend_;
  Session& session_;
  const Workload& workload_;
  const Calibration& calibration_;
  const Emit& emit_;
  std::optional<Generation> first_;
  GenerationCost cost_;
};

ModelShape shape_of(const Model& model) {
  int64_t parameters = 0;
  for (const Weight& weight : model.weights) parameters += static_cast<int64_t>(weight.rows * weight.columns);
  return {name_of(model.config.architecture), model.config.hidden, model.config.layers, parameters};
}

void report_work(const Workload& workload, const Generation& generation, const Compiled& compiled,
                 const Emit& emit) {
  const Settings& settings = workload.settings;
  emit(SamplesEvent{"cache_bytes", "B", {cache_bytes(workload.model.config, settings)}});
  if (settings.compile) {
    emit(SamplesEvent{"compile.latency", "s", {compiled.seconds}});
    emit(SamplesEvent{"compile.plans", "", {static_cast<double>(compiled.plans)}});
  }
  if (settings.budget > 0) {
    size_t rows = 0;
    for (const RefinementWork& work : generation.refinement) rows += work.rows;
    emit(SamplesEvent{"refinement.mean_steps",
                      "",
                      {static_cast<double>(rows) / static_cast<double>(generation.tokens.size())}});
    const size_t most = std::ranges::max(mapped(generation.refinement, &RefinementWork::passes));
    emit(SamplesEvent{"refinement.max_steps", "", {static_cast<double>(most)}});
  }
  report_decode_work(generation_cost(workload.model, settings, generation.refinement), workload.known, emit);
}

}  // namespace

void run_trial(Backend& backend, const Workload& workload, const Calibration& calibration, const Emit& emit,
               Seconds energy_window) {
  emit(ModelEvent{shape_of(workload.model)});
  emit(TypesEvent{backend.types(workload.settings.precision)});
  if (calibration.limits) emit_limits(*calibration.limits, emit);
  const Seconds start = steady_now();
  const auto loaded = load_within_memory(backend, workload);
  auto session = loaded->start(workload.settings);
  emit(SamplesEvent{"load.latency", "s", {steady_now() - start}});
  // From here on the log stays in its buffer: each write would wake its reader just as a generation starts.
  fmt::print("loaded {}\n", workload.folder.native());
  std::fflush(stdout);

  NativeGenerator generator(backend, *session, workload, calibration, emit);
  const TrialOutput output =
      run_generations(workload.known, workload.model.config.vocabulary, std::ref(generator), emit);
  report_work(workload, generator.first(), session->compiled(), emit);
  const auto generate = [&](size_t steps) {
    Generation generation(steps, workload.settings.batch);
    session->generate(output.prompt, generation);
  };
  report_energy({[&] { return backend.joules(); }, generate, energy_window}, workload.known, emit);
  report_memory(backend, *session, workload, output.prompt, generator.first(), emit);
  session.reset();
  const std::vector<double> fingerprint = take_fingerprint(*loaded, workload);
  if (report_output(output, fingerprint, emit) && calibration.exact_fingerprint.size() == fingerprint.size())
    emit(SamplesEvent{
        "quality.logit_error", "", {relative_error(fingerprint, calibration.exact_fingerprint)}});
}

}  // namespace nightbench
