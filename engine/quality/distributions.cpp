#include "engine/quality/distributions.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/json.h"

namespace nightbench {
namespace {

// The one at which the chances of being kept add up to `count`. It is 0 if no more tokens than that matter.
double threshold_for(const std::vector<double>& probabilities, size_t count) {
  constexpr double kNoMass = 1e-12;
  if (probabilities.size() <= count) return 0;
  std::vector<double> largest(count);
  std::ranges::partial_sort_copy(probabilities, largest, std::greater{});
  double rest = std::accumulate(probabilities.begin(), probabilities.end(), 0.0);
  size_t certain = 0;
  for (; certain + 1 < count && largest[certain] * static_cast<double>(count - certain) >= rest; ++certain)
    rest -= largest[certain];
  return std::max(rest / static_cast<double>(count - certain), kNoMass);
}

}  // namespace

Surprisal surprisal_of(double log_probability) {
  constexpr double kMostNats = 80;  // some models rule tokens out with minus infinity
  return static_cast<Surprisal>(std::lround(std::clamp(-log_probability, 0.0, kMostNats) / kSurprisalUnit));
}

Softmax::Softmax(std::span<const float> logits)
    : logits_(logits), likeliest_(static_cast<int32_t>(std::ranges::max_element(logits) - logits.begin())) {
  const auto largest = static_cast<double>(logits[static_cast<size_t>(likeliest_)]);
  double sum = 0;
  for (const float logit : logits) sum += std::exp(static_cast<double>(logit) - largest);
  log_sum_ = largest + std::log(sum);
  if (!std::isfinite(log_sum_)) throw input_error("its logits are not finite");
}

KeptDistribution keep_distribution(const Softmax& softmax, Random& random) {
  std::vector<double> probabilities(softmax.size());
  for (size_t token = 0; token < softmax.size(); ++token)
    probabilities[token] = std::exp(softmax.log_probability(token));
  KeptDistribution kept{.threshold = threshold_for(probabilities, KeptDistribution::kTokens),
                        .likeliest = softmax.likeliest(),
                        .drawn = softmax.likeliest()};
  // Systematic sampling: a token is kept whenever the sum of the chances passes a whole number.
  double chances = random.fraction();
  double to_draw = random.fraction();
  for (size_t token = 0; token < softmax.size(); ++token) {
    const double probability = probabilities[token];
    if (to_draw > 0 && probability >= to_draw) kept.drawn = static_cast<int32_t>(token);
    to_draw -= probability;
    if (probability < kept.threshold) {
      chances += probability / kept.threshold;
      if (chances < 1) continue;
      chances -= 1;
    }
    kept.tokens.push_back(static_cast<int32_t>(token));
    kept.surprisals.push_back(surprisal_of(softmax.log_probability(token)));
  }
  kept.drawn_surprisal = surprisal_of(softmax.log_probability(static_cast<size_t>(kept.drawn)));
  return kept;
}

ReferenceDistributions read_distributions(std::string_view text) {
  auto reference =
      with_context("the reference", [&] { return from_json_text<ReferenceDistributions>(text); });
  const auto is_known = [&](int32_t token) {
    return token >= 0 && std::cmp_less(token, reference.vocabulary);
  };
  const auto is_whole = [&](const KeptDistribution& kept) {
    return kept.tokens.size() == kept.surprisals.size() && std::ranges::all_of(kept.tokens, is_known) &&
           is_known(kept.drawn);
  };
  const auto is_sound = [&](const ReferenceWindow& window) {
    const ReferenceWindow& first = reference.windows.front();
    return !window.positions.empty() && window.positions.size() < window.tokens.size() &&
           window.tokens.size() == first.tokens.size() && window.context() == first.context() &&
           std::ranges::all_of(window.tokens, is_known) && std::ranges::all_of(window.positions, is_whole);
  };
  if (reference.windows.empty() || !std::ranges::all_of(reference.windows, is_sound))
    throw input_error("the reference is malformed");
  return reference;
}

}  // namespace nightbench
