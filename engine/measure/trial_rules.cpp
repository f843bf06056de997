#include "engine/measure/trial_rules.h"

#include "base/digest.h"
#include "engine/measure/fingerprint.h"
#include "engine/measure/warmup.h"

namespace nightbench {

TrialOutput run_generations(const KnownParams& params, size_t vocabulary, const Generate& generate,
                            const Emit& emit) {
  TrialOutput output;
  for (size_t sequence = 0; sequence < params.batch; ++sequence) {
    const std::vector<Token> tokens = seeded_tokens(params.seed, sequence, params.prompt_len, vocabulary);
    output.prompt.insert(output.prompt.end(), tokens.begin(), tokens.end());
  }
  const auto time_one = [&](GenerationEvent event) {
    const size_t steps = event.decode_steps ? static_cast<size_t>(*event.decode_steps) : params.new_tokens;
    const TimedGeneration generation = generate({output.prompt, steps, event.warmup, !event.decode_steps});
    if (generation.token_times.size() != steps || generation.tokens.size() != steps * params.batch)
      throw input_error("a generation of {} steps gave {} times and {} tokens", steps,
                        generation.token_times.size(), generation.tokens.size());
    if (output.tokens.empty()) output.tokens = generation.tokens;
    if (std::ranges::mismatch(generation.tokens, output.tokens).in1 != generation.tokens.end())
      output.fault = "the same prompt gave other tokens in a later generation";
    if (!generation.logits_are_finite) output.fault = "the logits are not all finite";
    event.token_times = generation.token_times;
    emit(event);
    return event.token_times.back();
  };

  std::vector<Seconds> warmups;
  while (params.warmup ? warmups.size() < *params.warmup : judge_warmup(warmups) == WarmupState::warming)
    warmups.push_back(time_one({.warmup = true}));
  if (!params.warmup && judge_warmup(warmups) == WarmupState::gave_up) emit(FlagsEvent{{Flag::unsteady}});

  std::vector<Seconds> measured;
  while (measured.size() < params.repeats) measured.push_back(time_one({}));
  if (are_scattered(measured)) emit(FlagsEvent{{Flag::unsteady}});

  for (const size_t steps : params.decode_steps) {
    for (size_t run = 0; run < params.repeats; ++run) time_one({.decode_steps = static_cast<int64_t>(steps)});
  }
  return output;
}

bool report_output(const TrialOutput& output, const std::vector<double>& fingerprint, const Emit& emit) {
  if (!output.fault.empty() || !all_finite(fingerprint)) {
    emit(StatusEvent{Status::wrong_output, output.fault.empty()
                                               ? "the logits of the fingerprint are not all finite"
                                               : output.fault});
    return false;
  }
  const std::string hash =
      sha256({reinterpret_cast<const char*>(output.tokens.data()), output.tokens.size() * sizeof(Token)});
  emit(fingerprint.empty() ? OutputEvent{{hash}} : OutputEvent{{hash, kFingerprintVersion, fingerprint}});
  return true;
}

}  // namespace nightbench
