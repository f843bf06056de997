#pragma once

// A reference model's next-token distributions, in about 1 kB a position. See docs/quality.md#the-reference.

#include <cstdint>
#include <span>
#include <vector>

#include "base/fields.h"
#include "base/random.h"

namespace nightbench {

// Minus the logarithm of a probability, in whole units of kSurprisalUnit nats. A reference and a candidate
// round alike, so equal logits diverge by exactly 0.
using Surprisal = int32_t;
inline constexpr double kSurprisalUnit = 1e-4;
Surprisal surprisal_of(double log_probability);

// One position's logits, normalized. It refers to them.
class Softmax {
 public:
  // Throws an input error for a NaN, or if no logit is finite.
  explicit Softmax(std::span<const float> logits);

  size_t size() const { return logits_.size(); }
  int32_t likeliest() const { return likeliest_; }
  double log_probability(size_t token) const { return static_cast<double>(logits_[token]) - log_sum_; }

 private:
  std::span<const float> logits_;
  int32_t likeliest_ = 0;
  double log_sum_ = 0;
};

// An unbiased sample of one distribution. A token is kept for certain if its probability is above a
// threshold, and otherwise with its probability over that threshold, so that it then stands for the
// threshold's mass.
struct KeptDistribution {
  static constexpr size_t kTokens = 64;

  std::vector<int32_t> tokens;
  std::vector<Surprisal> surprisals;  // by `tokens`
  double threshold = 0;
  int32_t likeliest = 0;
  int32_t drawn = 0;  // one more token, drawn from the whole distribution
  Surprisal drawn_surprisal = 0;
  NIGHTBENCH_FIELDS(tokens, surprisals, threshold, likeliest, drawn, drawn_surprisal)
};
KeptDistribution keep_distribution(const Softmax& softmax, Random& random);

struct ReferenceWindow {
  std::vector<int32_t> tokens;
  std::vector<KeptDistribution> positions;  // that predict the last of `tokens`, in order

  size_t context() const { return tokens.size() - positions.size(); }  // the tokens that are not scored
  NIGHTBENCH_FIELDS(tokens, positions)
};

struct ReferenceDistributions {
  size_t vocabulary = 0;
  bool is_of_text = false;               // if not, each scored token is its position's `drawn`
  std::vector<ReferenceWindow> windows;  // all of one shape
  NIGHTBENCH_FIELDS(vocabulary, is_of_text, windows)
};
// Throws an input error for text that is malformed, or that has a token outside its vocabulary.
ReferenceDistributions read_distributions(std::string_view text);

}  // namespace nightbench
