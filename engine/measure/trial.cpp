#include "engine/measure/trial.h"

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "base/digest.h"
#include "base/units.h"
#include "engine/measure/check.h"
#include "engine/measure/fingerprint.h"
#include "engine/measure/phases.h"
#include "engine/measure/warmup.h"
#include "engine/model/cost.h"

namespace nightbench {
namespace {

bool all_finite(const auto& values) {
  return std::ranges::all_of(values, [](auto value) { return std::isfinite(value); });
}

// The generations of one trial. Events are written between them, never inside one.
class Generations {
 public:
  Generations(const Backend& backend, Session& session, const Workload& workload,
              const Calibration& calibration, const Emit& emit)
      : backend_(backend), session_(session), workload_(workload), calibration_(calibration), emit_(emit) {
    const Settings& settings = workload.settings;
    const auto seed = static_cast<uint64_t>(param(workload.params, "seed").integer());
    for (size_t sequence = 0; sequence < settings.batch; ++sequence) {
      const std::vector<Token> tokens =
          seeded_tokens(seed, sequence, settings.prompt_len, workload.model.config.vocabulary);
      prompt_.insert(prompt_.end(), tokens.begin(), tokens.end());
    }
  }

  void warm_up() {
    const Value& warmup = param(workload_.params, "warmup");
    if (warmup.is_integer()) {
      for (int64_t run = 0; run < warmup.integer(); ++run) generate({.warmup = true});
      return;
    }
    std::vector<Seconds> times;
    while (judge_warmup(times) == Warmth::warming) times.push_back(generate({.warmup = true}));
    if (judge_warmup(times) == Warmth::gave_up) emit_(FlagsEvent{{Flag::unsteady}});
  }

  void measure() {
    const int64_t repeats = param(workload_.params, "repeats").integer();
    std::vector<Seconds> times;
    for (int64_t run = 0; run < repeats; ++run) times.push_back(generate({}));
    if (are_scattered(times)) emit_(FlagsEvent{{Flag::unsteady}});
    for (const Value& steps : param(workload_.params, "decode_steps").list()) {
      for (int64_t run = 0; run < repeats; ++run) generate({.decode_steps = steps.integer()});
    }
  }

  const std::vector<Token>& prompt() const { return prompt_; }
  // All others must repeat its tokens, and so its work.
  const Generation& first() const { return first_.value(); }
  const std::string& fault() const { return fault_; }

 private:
  Seconds generate(GenerationEvent event) {
    Generation generation(
        event.decode_steps ? static_cast<size_t>(*event.decode_steps) : workload_.new_tokens,
        workload_.settings.batch);
    session_.generate(prompt_, generation);
    report_condition(event.warmup);

    if (!first_) {
      first_ = generation;
      cost_ = generation_cost(workload_.model, workload_.settings, generation.refinement);
    }
    if (!std::ranges::equal(generation.tokens, std::span(first_->tokens).first(generation.tokens.size()))) {
      fault_ = "the same prompt gave other tokens in a later generation";
    }
    for (size_t sequence = 0; sequence < workload_.settings.batch; ++sequence) {
      if (!all_finite(session_.logits(sequence))) fault_ = "the logits are not all finite";
    }
    event.token_times = generation.token_times;
    emit_(event);
    if (!event.decode_steps && calibration_.limits) report_shares(event, *calibration_.limits);
    fmt::print("{} {} tokens in {}\n", event.warmup ? "warm-up: " : "measured:", event.token_times.size(),
               format_quantity(event.token_times.back(), "s"));
    return event.token_times.back();
  }

  void report_condition(bool warmup) const {
    const GpuCondition condition = backend_.condition();
    if (condition.core_clock) emit_(SamplesEvent{"gpu.core_clock", "MHz", {*condition.core_clock}, warmup});
    if (condition.memory_clock)
      emit_(SamplesEvent{"gpu.memory_clock", "MHz", {*condition.memory_clock}, warmup});
    if (!warmup && !condition.throttling.empty()) emit_(FlagsEvent{{Flag::throttled}, condition.throttling});
  }

  void report_shares(const GenerationEvent& event, const DeviceLimits& limits) const {
    const auto share = [&](const char* metric, double work, Seconds time, double limit) {
      if (time > 0) emit_(SamplesEvent{metric, "", {work / time / limit}, event.warmup});
    };
    share("prefill.compute_share", cost_.prefill.operations, event.token_times.front(),
          limits.compute_limit(workload_.settings.precision));
    share("decode.bandwidth_share", cost_.decode.bytes, event.token_times.back() - event.token_times.front(),
          limits.bytes_a_second);
  }

  const Backend& backend_;
  Session& session_;
  const Workload& workload_;
  const Calibration& calibration_;
  const Emit& emit_;
  std::vector<Token> prompt_;
  std::optional<Generation> first_;
  GenerationCost cost_;
  std::string fault_;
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
    emit(SamplesEvent{
        "refinement.max_steps",
        "",
        {static_cast<double>(std::ranges::max(generation.refinement, {}, &RefinementWork::passes).passes)}});
  }
  if (workload.new_tokens == 1) return;
  const Cost decode = generation_cost(workload.model, settings, generation.refinement).decode;
  const auto tokens = static_cast<double>(settings.batch * (workload.new_tokens - 1));
  emit(SamplesEvent{"ops_per_token", "ops", {decode.operations / tokens}});
  emit(SamplesEvent{"bytes_per_token", "B", {decode.bytes / tokens}});
}

void report_output(const Generations& generations, const std::vector<double>& fingerprint,
                   const Calibration& calibration, const Emit& emit) {
  if (!generations.fault().empty() || !all_finite(fingerprint)) {
    emit(StatusEvent{Status::wrong_output, generations.fault().empty()
                                               ? "the logits of the fingerprint are not all finite"
                                               : generations.fault()});
    return;
  }
  const std::vector<Token>& tokens = generations.first().tokens;
  emit(OutputEvent{{sha256({reinterpret_cast<const char*>(tokens.data()), tokens.size() * sizeof(Token)}),
                    kFingerprintVersion, fingerprint}});
  if (calibration.exact_fingerprint.size() == fingerprint.size()) {
    emit(SamplesEvent{
        "quality.logit_error", "", {relative_error(fingerprint, calibration.exact_fingerprint)}});
  }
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

  Generations generations(backend, *session, workload, calibration, emit);
  generations.warm_up();
  generations.measure();
  report_work(workload, generations.first(), session->compiled(), emit);
  report_energy(backend, *session, workload, generations.prompt(), energy_window, emit);
  report_memory(backend, *session, workload, generations.prompt(), generations.first(), emit);
  session.reset();
  report_output(generations, take_fingerprint(*loaded, workload), calibration, emit);
}

}  // namespace nightbench
