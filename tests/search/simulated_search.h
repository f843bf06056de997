#pragma once

#include "tests/search/problems.h"

namespace nightbench {

struct SearchOutcome {
  size_t jobs = 0;
  bool is_confirmed = false;
  bool covers = false;        // the answer's interval holds its true speed
  bool breaks_bound = false;  // in truth
  // The share of the best speed that the answer lacks. One that breaks the bound, or is missing, is replaced
  // by the point with the best measured speed among those that truly meet the bound.
  double regret = 1;
};

// Runs the real scheduler with `slots` agents, and takes the answer as `nightbench answer` does.
SearchOutcome simulate_search(const SearchProblem& problem, size_t budget, uint64_t seed, size_t slots = 1);

}  // namespace nightbench
