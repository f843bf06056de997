#include "engine/measure/check.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/fingerprint.h"
#include "engine/reference/reference.h"

namespace nightbench {
namespace {

double tolerance_for(const Model& model, const Settings& settings, const NumberTypes& types,
                     bool requantizes) {
  // Rounding errors add as a random walk: over the terms of the longest sum, and over the products in series.
  // The factor of 4 is the margin for the worst of many steps.
  const auto terms =
      static_cast<double>(std::ranges::max_element(model.weights, {}, &Weight::columns)->columns);
  // A delta net or a mixture has about as many as the attention or MLP in whose place it stands.
  const auto products = static_cast<double>(6 * model.config.layers.size() + 2 * settings.budget + 1);
  double tolerance = 4 * std::numeric_limits<float>::epsilon() * std::sqrt(terms * products);
  // The reference rounds keys, values and quantized inputs as a back end does, but one near a boundary may
  // round the other way. An input is then off by 1/127 of the largest near it, and those that follow from it
  // by as much.
  const FloatType cache = float_type_of(settings.precision);
  const double last_place = cache == FloatType::f16 ? 0x1p-10 : 0x1p-7;
  if (cache != FloatType::f32) tolerance += last_place;
  if (types.activations == "int8") tolerance += 2 * std::sqrt(products) / 127;
  // Weights that are rounded to 8 bits, with inputs under a coarser scale, are off by as much again.
  if (requantizes) tolerance += 2 * std::sqrt(products) / 127;
  // It does not round activations to 16 bits, since back ends do that in different places: around a product
  // up to four times, each by half a unit in the last place at most. The factor of 2 is the margin.
  if (types.activations == "fp16" || types.activations == "bf16")
    tolerance += 2 * (last_place / 2) * std::sqrt(4 * products);
  return tolerance;
}

// What a back end gave for one sequence.
struct Fed {
  std::vector<Token> tokens;
  std::vector<std::vector<float>> logits;  // [step]
  Imitation imitation;
};

// Returns whether a generation's first and last tokens had the largest logits.
bool feed_steps(Session& session, const Settings& settings, size_t steps, std::vector<Fed>& sequences) {
  const auto tokens_of = [&](size_t step) {
    const size_t end = settings.prompt_len + step;
    std::vector<Token> batch;
    for (const Fed& sequence : sequences) {
      for (size_t at = step == 0 ? 0 : end - 1; at < end; ++at) batch.push_back(sequence.tokens[at]);
    }
    return batch;
  };
  // A generation comes first, so the steps that are compared meet what it has left in the cache, as every
  // generation after a trial's first does.
  Generation generation(steps, settings.batch);
  session.generate(tokens_of(0), generation);
  const auto has_chosen_greedily = [&](size_t step) {
    for (size_t sequence = 0; sequence < settings.batch; ++sequence) {
      const std::vector<float> logits = session.logits(sequence);
      const auto token = static_cast<size_t>(generation.tokens[step * settings.batch + sequence]);
      if (token >= logits.size() || logits[token] < std::ranges::max(logits)) return false;
    }
    return true;
  };
  bool greedy = has_chosen_greedily(steps - 1);
  session.reset();
  for (size_t step = 0; step < steps; ++step) {
    session.feed(tokens_of(step));
    if (step == 0) greedy = greedy && has_chosen_greedily(0);
    const std::vector<int32_t> chosen = session.chosen_experts();
    for (size_t index = 0; index < settings.batch; ++index) {
      sequences[index].logits.push_back(session.logits(index));
      std::vector<std::vector<int32_t>>& layers = sequences[index].imitation.experts;
      for (size_t layer = 0; layer < layers.size(); ++layer) {
        const size_t count = chosen.size() / layers.size() / settings.batch;
        const auto own = std::span(chosen).subspan((layer * settings.batch + index) * count, count);
        layers[layer].insert(layers[layer].end(), own.begin(), own.end());
      }
    }
  }
  return greedy;
}

Agreement compare_steps(LoadedModel& loaded, const Workload& workload, const Settings& settings,
                        const NumberTypes& types) {
  const ModelConfig& config = workload.model.config;
  std::vector<Fed> sequences(settings.batch);
  for (size_t index = 0; index < settings.batch; ++index) {
    sequences[index].tokens = seeded_tokens(workload.known.seed, index,
                                            settings.prompt_len + workload.new_tokens - 1, config.vocabulary);
    sequences[index].imitation.integer_inputs = types.activations == "int8";
    sequences[index].imitation.experts.resize(config.experts ? config.experts->layers : 0);
  }
  std::unique_ptr<Session> session = loaded.start(settings);
  Agreement agreement{0, tolerance_for(workload.model, settings, types, session->requantizes()),
                      feed_steps(*session, settings, workload.new_tokens, sequences)};
  session.reset();

  const WeightFiles files(workload.path, workload.model);
  size_t compared = 0;
  for (const Fed& sequence : sequences) {
    const std::vector<ReferenceLogits> expected = reference_logits(
        workload.model, files, settings, sequence.tokens, settings.prompt_len - 1, sequence.imitation);
    // The worst of many differences of two scores is off by several times their relative error.
    agreement.error = std::max(agreement.error, expected.front().misrouting / 4);
    for (size_t step = 0; step < workload.new_tokens; ++step) {
      const std::vector<double> actual(sequence.logits[step].begin(), sequence.logits[step].end());
      const double error = relative_error(actual, expected[step].logits);
      // Scores are about as large as 1, so the relative tolerance is also how far one may be off.
      if (error > agreement.tolerance && expected[step].margin < 2 * agreement.tolerance) continue;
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
  const NumberTypes types = number_types(backend, workload);
  // Under a policy some steps are passed over, so the backbone is first compared alone, at every step.
  const Agreement backbone = compare_steps(*loaded, workload, workload.settings.without_refinement(), types);
  if (workload.settings.budget == 0 || !backbone.holds()) return backbone;
  return compare_steps(*loaded, workload, workload.settings, types);
}

}  // namespace nightbench
