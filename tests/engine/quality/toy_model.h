#pragma once

#include <cmath>

#include "engine/quality/distributions.h"
#include "engine/quality/scoring.h"
#include "tests/support/noise.h"

namespace nightbench {

// A language model that looks only at the last token. Its tail is as heavy as a real one's.
struct ToyModel {
  static constexpr size_t kVocabulary = 600;

  double error = 0;  // the deviation of each logit from the exact model's
  double junk = 0;   // the mass that it moves to a token which the exact model all but rules out

  std::vector<float> logits(int32_t last) const {
    Noise exact(static_cast<uint64_t>(last)), off(static_cast<uint64_t>(last) + 10'000);
    std::vector<float> all(kVocabulary);
    double sum = 0;
    for (float& logit : all)
      sum += std::exp(logit = static_cast<float>(2 * exact.normal() + error * off.normal()));
    all.back() = junk > 0 ? static_cast<float>(std::log(sum * junk / (1 - junk))) : -30;
    return all;
  }

  QualityScore score(const QualityOrder& order, size_t batch = 4, size_t* steps_taken = nullptr) const {
    return score_logits(order, [&](const WindowShape& shape) {
      return LogitSource{
          kVocabulary, batch,
          [=, this](const std::vector<int32_t>& prompts, size_t steps, const ChooseTokens& choose) {
            std::vector<int32_t> last;
            for (size_t row = 1; row <= batch; ++row) last.push_back(prompts[row * shape.context - 1]);
            for (size_t step = 0; step < steps && !last.empty(); ++step) {
              std::vector<float> all;
              for (const int32_t token : last) std::ranges::copy(logits(token), std::back_inserter(all));
              last = choose(all);
              if (steps_taken != nullptr) ++*steps_taken;
            }
          }};
    });
  }

  // Over the whole vocabulary, at the reference's positions.
  std::map<std::string, double> true_figures(const std::string& distributions) const {
    std::map<std::string, double> sums;
    double positions = 0;
    for (const ReferenceWindow& window : read_distributions(distributions).windows) {
      for (size_t at = window.context(); at < window.tokens.size(); ++at, ++positions) {
        const std::vector<float> exact = ToyModel().logits(window.tokens[at - 1]),
                                 own = logits(window.tokens[at - 1]);
        const Softmax p(exact), q(own);
        for (size_t token = 0; token < kVocabulary; ++token)
          sums[kQualityKl] +=
              std::exp(p.log_probability(token)) * (p.log_probability(token) - q.log_probability(token));
        sums[kQualityTop1] += p.likeliest() == q.likeliest() ? 1 : 0;
        sums[kQualityPerplexity] -= q.log_probability(static_cast<size_t>(window.tokens[at]));
      }
    }
    for (auto& entry : sums) entry.second /= positions;
    sums[kQualityPerplexity] = std::exp(sums[kQualityPerplexity]);
    return sums;
  }

  static TextWindows text(size_t windows, size_t length) {
    Random random(1);
    TextWindows all(windows, std::vector<int32_t>(length));
    for (auto& window : all)
      std::ranges::generate(window, [&] { return static_cast<int32_t>(random.below(kVocabulary - 1)); });
    return all;
  }
};

}  // namespace nightbench
