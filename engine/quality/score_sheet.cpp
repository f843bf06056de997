#include "engine/quality/score_sheet.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "base/digest.h"

namespace nightbench {
namespace {

constexpr size_t kProbedPositions = 64;

// Every timed result carries the score, so it is kept short.
double five_digits(double value) { return std::strtod(fmt::format("{:.5g}", value).c_str(), nullptr); }

}  // namespace

Prediction Prediction::of(const Softmax& softmax, const ReferenceWindow& window, size_t position) {
  const auto of_token = [&softmax](int32_t token) {
    return softmax.log_probability(static_cast<size_t>(token));
  };
  return {softmax.likeliest(), of_token, of_token(window.positions[position].drawn),
          of_token(window.tokens[window.context() + position])};
}

ScoreSheet::ScoreSheet(const ReferenceDistributions& reference, const QualityOrder& order)
    : reference_(reference), order_(order), sums_(reference.windows.size()) {}

// `doubt` is the chance that the token would not have been in the sample.
void ScoreSheet::add_token(Sums& sums, Surprisal reference, double candidate, double weight, double doubt) {
  const double log_ratio = (reference - surprisal_of(candidate)) * kSurprisalUnit;
  const double divergence = -weight * log_ratio;
  const double excess = weight * std::expm1(log_ratio);
  sums.divergence += divergence;
  sums.excess += excess;
  scatter_.divergence += doubt * divergence * divergence;
  scatter_.excess += doubt * excess * excess;
  scatter_.both += doubt * divergence * excess;
}

void ScoreSheet::add(size_t window, size_t position, const Prediction& prediction) {
  const KeptDistribution& kept = reference_.windows.at(window).positions.at(position);
  Sums& sums = sums_[window];
  for (size_t index = 0; index < kept.tokens.size(); ++index) {
    const auto candidate = prediction.told(kept.tokens[index]);
    if (!candidate) continue;
    const double probability = std::exp(-kept.surprisals[index] * kSurprisalUnit);
    const double weight = std::max(probability, kept.threshold);
    add_token(sums, kept.surprisals[index], *candidate, weight, 1 - probability / weight);
  }
  // The drawn token stands for all that was not told.
  lacks_drawn_ = lacks_drawn_ || !prediction.of_drawn;
  if (prediction.of_drawn && !prediction.told(kept.drawn))
    add_token(sums, kept.drawn_surprisal, *prediction.of_drawn, 1, 1);
  sums.agreements += prediction.likeliest == kept.likeliest ? 1 : 0;
  sums.surprisal += surprisal_of(prediction.of_next) * kSurprisalUnit;
  if (++added_ != kProbedPositions) return;
  for (const Sums& each : sums_)
    probe_ += fmt::format("{:a} {:a} {:a} ", each.divergence, each.excess, each.surprisal);
  probe_ = short_hash(probe_);
}

// The excess is a control variate: any multiple of it leaves the estimate unbiased, and this one makes its
// variance least. But a candidate that has moved mass to tokens which the reference all but rules out shows
// that only as an excess far below 0, which must then not be cancelled.
double ScoreSheet::weight_of_excess(double positions) const {
  double excess = 0;
  for (const Sums& sums : sums_) excess += sums.excess;
  if (-excess > 4 * std::sqrt(scatter_.excess + positions * kSurprisalUnit * kSurprisalUnit)) return 0;
  return scatter_.excess > 0 ? std::clamp(-scatter_.both / scatter_.excess, 0.0, 1.0) : 1;
}

QualityScore ScoreSheet::score() const {
  if (repeats_earlier()) return order_.earlier.value();
  QualityScore score{.positions = static_cast<int64_t>(added_), .probe = probe_};
  const auto positions = static_cast<double>(added_);
  const double length = positions / static_cast<double>(sums_.size());
  const double weight = weight_of_excess(positions);
  for (const Sums& sums : sums_) {
    if (!lacks_drawn_)
      score.windows[kQualityKl].push_back(five_digits((sums.divergence + weight * sums.excess) / length));
    score.windows[kQualityTop1].push_back(five_digits(sums.agreements / length));
    if (reference_.is_of_text)
      score.windows[kQualityPerplexity].push_back(five_digits(sums.surprisal / length));
  }
  if (lacks_drawn_) {
    score.absent =
        "on a quality_text, the server's API tells too little of each distribution for a KL divergence";
  } else {
    const double variance =
        scatter_.divergence + 2 * weight * scatter_.both + weight * weight * scatter_.excess;
    score.kl_bound = five_digits(2 * std::sqrt(std::max(variance, 0.0)) / positions);
  }
  return score;
}

}  // namespace nightbench
