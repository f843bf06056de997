#include "engine/measure/check.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/fingerprint.h"
#include "engine/reference/reference.h"

namespace nightbench {
namespace {

double tolerance_for(const ModelConfig& config, const Settings& settings, const NumberTypes& types) {
  // Rounding errors add as a random walk: over the terms of the longest sum, and over the products in series.
  // The factor of 4 is the margin for the worst of many steps.
  const auto terms = static_cast<double>(std::max(config.hidden, config.intermediate));
  const auto products = static_cast<double>(6 * config.layers + 2 * settings.budget + 1);
  double tolerance = 4 * std::numeric_limits<float>::epsilon() * std::sqrt(terms * products);
  // The reference rounds keys, values and quantized inputs as a back end does, but one near a boundary may
  // round the other way. An input is then off by 1/127 of the largest near it, and those that follow from it
  // by as much.
  const FloatType cache = float_type_of(settings.precision);
  const double last_place = cache == FloatType::f16 ? 0x1p-10 : 0x1p-7;
  if (cache != FloatType::f32) tolerance += last_place;
  if (types.activations == "int8") tolerance += 2 * std::sqrt(products) / 127;
  // It does not round activations to 16 bits, since back ends do that in different places: around a product
  // up to four times, each by half a unit in the last place at most. The factor of 2 is the margin.
  if (types.activations == "fp16" || types.activations == "bf16")
    tolerance += 2 * (last_place / 2) * std::sqrt(4 * products);
  return tolerance;
}

Agreement compare_steps(LoadedModel& loaded, const Workload& workload, const Settings& settings,
                        const NumberTypes& types) {
  const auto session = loaded.start(settings);
  const WeightFiles files(workload.folder, workload.model);
  const auto seed = workload.known.seed;
  const size_t length = settings.prompt_len + workload.new_tokens - 1;

  std::vector<std::vector<Token>> tokens;
  std::vector<std::vector<ReferenceLogits>> expected;  // [sequence][step]
  for (size_t sequence = 0; sequence < settings.batch; ++sequence) {
    tokens.push_back(seeded_tokens(seed, sequence, length, workload.model.config.vocabulary));
    expected.push_back(reference_logits(workload.model, files, settings, tokens.back(),
                                        settings.prompt_len - 1, types.activations == "int8"));
  }

  const auto tokens_of = [&](size_t step) {
    const size_t end = settings.prompt_len + step;
    std::vector<Token> batch;
    for (const std::vector<Token>& sequence : tokens) {
      for (size_t at = step == 0 ? 0 : end - 1; at < end; ++at) batch.push_back(sequence[at]);
    }
    return batch;
  };

  Agreement agreement{0, tolerance_for(workload.model.config, settings, types)};
  size_t compared = 0;
  // A generation comes first, so the steps that are compared meet what it has left in the cache, as every
  // generation after a trial's first does.
  Generation generation(workload.new_tokens, settings.batch);
  session->generate(tokens_of(0), generation);
  const auto has_chosen_greedily = [&](size_t step) {
    for (size_t sequence = 0; sequence < settings.batch; ++sequence) {
      const std::vector<float> logits = session->logits(sequence);
      const auto token = static_cast<size_t>(generation.tokens[step * settings.batch + sequence]);
      if (token >= logits.size() || logits[token] < std::ranges::max(logits)) return false;
    }
    return true;
  };
  agreement.greedy = has_chosen_greedily(workload.new_tokens - 1);
  session->reset();
  for (size_t step = 0; step < workload.new_tokens; ++step) {
    session->feed(tokens_of(step));
    if (step == 0) agreement.greedy = agreement.greedy && has_chosen_greedily(0);
    for (size_t sequence = 0; sequence < settings.batch; ++sequence) {
      const std::vector<float> logits = session->logits(sequence);
      const std::vector<double> actual(logits.begin(), logits.end());
      const double error = relative_error(actual, expected[sequence][step].logits);
      // Scores are about as large as 1, so the relative tolerance is also how far one may be off.
      if (error > agreement.tolerance && expected[sequence][step].margin < 2 * agreement.tolerance) continue;
      ++compared;
      agreement.error = std::max(agreement.error, error);
    }
  }
  if (compared == 0)
    throw unsupported_error(
        "every step has a choice of experts too close to call; check with more new_tokens or a lower budget");
  return agreement;
}

}  // namespace

Agreement check_against_reference(Backend& backend, const Workload& workload) {
  const auto loaded = load_within_memory(backend, workload);
  const NumberTypes types = backend.types(workload.settings.precision);
  // Under a policy some steps are passed over, so the backbone is first compared alone, at every step.
  const Agreement backbone = compare_steps(*loaded, workload, workload.settings.without_refinement(), types);
  if (workload.settings.budget == 0 || !backbone.holds()) return backbone;
  return compare_steps(*loaded, workload, workload.settings, types);
}

}  // namespace nightbench
