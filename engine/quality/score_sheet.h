#pragma once

#include <functional>
#include <optional>

#include "core/quality.h"
#include "engine/quality/distributions.h"

namespace nightbench {

// What a candidate says of the next token. A server tells only a part of its distribution.
struct Prediction {
  int32_t likeliest = 0;
  // The log-probability of a token in the told part. That part must not depend on the reference's samples.
  std::function<std::optional<double>(int32_t token)> told;
  std::optional<double> of_drawn;  // of KeptDistribution::drawn, told or not; without it there is no KL
  double of_next = 0;              // of the window's next token

  static Prediction of(const Softmax& softmax, const ReferenceWindow& window, size_t position);
};

// Adds up a candidate's predictions into a score. The estimator is described in
// docs/quality.md#the-reference.
class ScoreSheet {
 public:
  // The reference and the order must outlive the sheet.
  ScoreSheet(const ReferenceDistributions& reference, const QualityOrder& order);

  void add(size_t window, size_t position, const Prediction& prediction);
  // Whether the first positions have come out exactly as for the order's earlier score, which then stands.
  bool repeats_earlier() const {
    return order_.earlier && !probe_.empty() && order_.earlier->probe == probe_;
  }
  // Call it once repeats_earlier(), or when every position has been added.
  QualityScore score() const;

 private:
  // With r the candidate's probability over the reference's, these estimate sums under the reference.
  struct Sums {
    double divergence = 0;  // of -log r
    double excess = 0;      // of r - 1, whose true sum is 0
    double agreements = 0;
    double surprisal = 0;
  };
  // The variances and the covariance of the first two, that come from the sampling of tokens.
  struct Scatter {
    double divergence = 0, excess = 0, both = 0;
  };

  void add_token(Sums& sums, Surprisal reference, double candidate, double weight, double doubt);
  double weight_of_excess(double positions) const;

  const ReferenceDistributions& reference_;
  const QualityOrder& order_;
  std::vector<Sums> sums_;  // by window
  Scatter scatter_;
  size_t added_ = 0;
  bool lacks_drawn_ = false;
  std::string probe_;
};

}  // namespace nightbench
