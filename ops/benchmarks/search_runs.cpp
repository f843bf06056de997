// Simulated searches, for search.py.
//
//   nightbench-search-runs list                          each problem's name and kind
//   nightbench-search-runs run PROBLEM SEED BUDGET SLOTS one search's outcome
//   nightbench-search-runs truth PROBLEM SEED            the problem, and then each point's speed and delay
//   as fp64
//
// All else is a line of JSON. A point that fails has a speed of 0.

#include <cstdio>

#include "base/json.h"
#include "tests/search/simulated_search.h"

namespace nightbench {
namespace {

void print_truth(const SearchProblem& problem) {
  const auto axis_json = [](const SearchProblem::Axis& axis) {
    return Json{{"size", axis.numbers.size()}, {"ordered", axis.is_ordered}};
  };
  fmt::print("{}\n", canonical_json({{"axes", mapped(problem.axes, axis_json)},
                                     {"noise", problem.noise},
                                     {"bound", problem.bound},
                                     {"best", problem.best}}));
  for (size_t point = 0; point < problem.points(); ++point) {
    const SearchProblem::Figures truth = problem.truth(problem.values_at(point));
    const std::array figures = {truth.memory > problem.capacity ? 0 : truth.speed, truth.delay};
    std::fwrite(figures.data(), sizeof(double), figures.size(), stdout);
  }
}

void serve(const std::vector<std::string>& words) {
  if (words.at(0) == "list")
    return fmt::print("{}\n",
                      canonical_json({{"tuning", tuning_problems()}, {"held_out", held_out_problems()}}));
  const uint64_t seed = std::stoull(words.at(2));
  const SearchProblem problem = search_problem(words.at(1), seed);
  if (words.at(0) == "truth") return print_truth(problem);
  const SearchOutcome outcome =
      simulate_search(problem, std::stoul(words.at(3)), seed, std::stoul(words.at(4)));
  fmt::print("{}\n", canonical_json({{"points", problem.points()},
                                     {"noise", problem.noise},
                                     {"jobs", outcome.jobs},
                                     {"confirmed", outcome.is_confirmed},
                                     {"covers", outcome.covers},
                                     {"breaks", outcome.breaks_bound},
                                     {"regret", outcome.regret}}));
}

}  // namespace
}  // namespace nightbench

int main(int argc, char** argv) try {
  nightbench::serve({argv + 1, argv + argc});
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 2;
}
