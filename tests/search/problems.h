#pragma once

// Seeded problems for a search, whose true figures are known.

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

namespace nightbench {

struct SearchProblem {
  struct Axis {
    std::string name;
    std::vector<double> numbers;  // its values; an unordered axis names them "a", "b" and so on
    bool is_ordered = true;
  };
  struct Figures {
    double speed = 0;
    double delay = 0;   // is limited by `bound`
    double memory = 0;  // above `capacity` the job fails
  };

  std::string name;
  double noise = 0;  // the deviation of a trial's logarithm, in both figures
  std::vector<Axis> axes{};
  std::function<Figures(const std::vector<double>& values)> truth{};
  double bound = 0;
  double capacity = 0;
  double best = 0;  // speed, of the points that run and meet the bound

  size_t points() const;
  // The last axis varies fastest.
  std::vector<double> values_at(size_t point) const;
  bool is_feasible(const Figures& figures) const {
    return figures.memory <= capacity && figures.delay <= bound;
  }
  std::string sweep(const std::string& search) const;
};

// The search's constants were chosen on the first kind of problem, and never on the second.
std::vector<std::string> tuning_problems();
std::vector<std::string> held_out_problems();
// The seed draws the problem's coefficients. A fifth of its points fail, and half of the rest break the
// bound.
SearchProblem search_problem(const std::string& name, uint64_t seed);

}  // namespace nightbench
