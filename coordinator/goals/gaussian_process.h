#pragma once

// Gaussian-process regression over a grid's axes. Its kernel is a product with a factor for each axis, which
// is 1 for equal values and falls to a floor of its own. So one formula covers an axis that does not matter,
// one that only adds, and one that interacts with all others.

#include <cstdint>
#include <memory>
#include <vector>

namespace nightbench {

// By axis: for an ordered one a position below kPositions, and otherwise any number that names the value.
using Coordinates = std::vector<uint32_t>;
inline constexpr uint32_t kPositions = 256;

// The values that were seen at one place.
struct Observation {
  Coordinates at;
  double mean = 0;
  double count = 1;
  double squares = 0;  // of their deviations from `mean`
};

// The hyperparameters.
struct KernelShape {
  std::vector<bool> is_ordered;  // by axis
  std::vector<double> logs;      // see gaussian_process.cpp
};

// Finds the most probable shape. `usual_noise` is the standard deviation that one value is expected to have.
KernelShape fit_shape(const std::vector<bool>& is_ordered, const std::vector<Observation>& observations,
                      double usual_noise);

struct Belief {
  double mean = 0;
  double deviation = 0;  // of the true value, without the noise of a new trial
};

class GaussianProcess {
 public:
  // There must be an observation. The places in `claimed` are believed to be as predicted, which takes away
  // their doubt.
  GaussianProcess(const KernelShape& shape, const std::vector<Observation>& observations,
                  const std::vector<Coordinates>& claimed);

  double noise() const;  // the variance of one value
  // With `versus`, each deviation is that of the difference from the value there.
  std::vector<Belief> predict(const std::vector<Coordinates>& places,
                              const Coordinates* versus = nullptr) const;

 private:
  struct Solution;
  std::shared_ptr<const Solution> solution_;
};

}  // namespace nightbench
