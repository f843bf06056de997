#pragma once

// What a search believes of each point, from its trials so far.

#include <map>
#include <optional>
#include <span>

#include "coordinator/goals/search_space.h"

namespace nightbench {

// A trial that has ended ok, or has failed.
struct Sample {
  uint64_t combination = 0;
  // By Goal::metrics(). It is empty for a trial that failed, or that lacks the goal's own metric.
  std::vector<std::optional<double>> values;
};

// Fitting takes far longer than predicting, so the shapes are fitted anew only each time that the samples
// have grown by a fifth. They follow from those first samples alone, so a restart finds the same.
struct FittedShapes {
  size_t samples = 0;
  std::map<std::string, KernelShape> by_model;
};

struct Prospect {
  Belief gain;  // the goal's metric, as a logarithm if it is positive, and turned so that more is better
  double chance = 1;          // that the point runs, and meets every limit
  double chance_to_pass = 1;  // that the medians of its confirming trials show that
};

class Surrogate {
 public:
  // `samples` are oldest first. `pending` are the combinations that are being measured.
  Surrogate(const SearchSpace& space, const Goal& goal, std::span<const Sample> samples,
            const std::vector<uint64_t>& pending, FittedShapes& shapes);

  // With `versus`, the deviation of each gain is that of its difference from that point's.
  std::vector<Prospect> predict(const std::vector<uint64_t>& combinations,
                                std::optional<uint64_t> versus = {}) const;

 private:
  const SearchSpace& space_;
  std::optional<GaussianProcess> gain_;
  std::vector<GaussianProcess> margins_;  // each is above 0 where a condition holds
};

}  // namespace nightbench
