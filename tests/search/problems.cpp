#include "tests/search/problems.h"

#include <fmt/ranges.h>

#include <map>

#include "base/statistics/estimates.h"
#include "base/text.h"
#include "tests/support/noise.h"

namespace nightbench {
namespace {

using Values = std::vector<double>;
using Figures = SearchProblem::Figures;

// `count` values from `first`, each `times` the last plus `step`.
SearchProblem::Axis ordered(const std::string& name, size_t count, double first = 1, double times = 1,
                            double step = 1) {
  SearchProblem::Axis axis{name, {first}};
  while (axis.numbers.size() < count) axis.numbers.push_back(axis.numbers.back() * times + step);
  return axis;
}
SearchProblem::Axis doubling(const std::string& name, size_t count, double first = 1) {
  return ordered(name, count, first, 2, 0);
}
SearchProblem::Axis unordered(const std::string& name, size_t count) {
  return {name, ordered(name, count, 0).numbers, false};
}

std::vector<SearchProblem::Axis> alike(size_t axes, size_t count, bool is_ordered) {
  std::vector<SearchProblem::Axis> all;
  for (size_t axis = 0; axis < axes; ++axis) {
    const std::string name = fmt::format("x{}", axis);
    all.push_back(is_ordered ? ordered(name, count) : unordered(name, count));
  }
  return all;
}

// A problem's coefficients, each from 0 to 1.
struct Draws {
  Values all;
  double operator()(double index, double least = 0, double most = 1) const {
    return least + (most - least) * all.at(static_cast<size_t>(index));
  }
};

double squared(double x) { return x * x; }

SearchProblem server_flags(const Draws& c) {
  return {"",
          0.03,
          {doubling("slots", 8), doubling("chunk", 6, 64), ordered("cores", 10), unordered("cache", 3),
           unordered("flash", 2), unordered("mode", 2)},
          [c](const Values& v) {
            const double bytes = std::pow(0.55, v[3]);
            const double compute = v[0] * c(0, 0.5, 1.5) / std::pow(std::min(v[2], c(1, 5, 9)), 0.9) *
                                   (1 + c(2, 0, 0.15) * v[3]) * (1 + 40 / v[1]);
            const double streaming =
                (6 + v[0] * bytes * c(3, 0.1, 0.3) * (1.4 - 0.4 * v[4])) / std::sqrt(std::min(v[2], 4.0));
            const double step =
                std::hypot(compute, streaming) * (1 + 0.015 * v[2]) * (1 + c(4, -0.06, 0.06) * v[5]);
            return Figures{100 * v[0] / step, step * (1 + v[1] / 1000), v[0] * bytes + v[1] / 30};
          }};
}

SearchProblem many_knobs(const Draws& c) {
  return {"", 0.02, alike(6, 10, true), [c](const Values& v) {
            Figures truth;
            for (size_t axis = 0; axis < v.size(); ++axis) {
              const auto at = static_cast<double>(axis);
              const double next = v[(axis + 1) % v.size()];
              truth.speed += -c(at, 0.2, 1.2) * squared((v[axis] - c(10 + at, 4, 11)) / 9) +
                             c(20 + at, -0.3, 0.3) * (v[axis] - 5) * (next - 5) / 81;
              truth.delay += c(30 + at) * v[axis];
              truth.memory += c(40 + at) * squared(v[axis]);
            }
            truth.speed = 100 * std::exp(truth.speed);
            return truth;
          }};
}

SearchProblem slanted_ridge(const Draws& c) {
  return {"", 0.04, alike(4, 20, true), [c](const Values& v) {
            const double off = squared((v[0] - c(0, 0.7, 1.3) * v[1]) / 12) +
                               squared((v[2] + v[3] - c(1, 16, 26)) / 16) + squared((v[1] - v[2]) / 30);
            return Figures{(20 + v[0] + v[1] + c(2) * v[3]) * std::exp(-off),
                           5 + v[0] * c(3, 0.5, 1) + v[1] + v[3] / 3, v[2] * v[0]};
          }};
}

SearchProblem switches(const Draws& c) {
  return {"", 0.03, alike(8, 4, false), [c](const Values& v) {
            double speed = 0, delay = 0;
            for (size_t axis = 0; axis < v.size(); ++axis) {
              const double at = 4 * static_cast<double>(axis) + v[axis];
              const double effect = c(at) * 0.5 / (1 + static_cast<double>(axis) / 2);
              speed += effect + (axis % 3 == 0 ? 0.1 * c(100 + 4 * at + v[axis + 1]) : 0);
              delay += effect + 0.3 * c(40 + at);
            }
            return Figures{100 * std::exp(speed), std::exp(delay),
                           c(80 + v[1]) + c(84 + v[4]) + c(88 + v[6])};
          }};
}

SearchProblem cliffs(const Draws& c) {
  return {"",
          0.05,
          {ordered("layers", 33, 0), ordered("cores", 16), doubling("rows", 8), unordered("layout", 4),
           ordered("depth", 6)},
          [c](const Values& v) {
            const double time = (33 - v[0]) / std::pow(v[1], 0.7) + 0.12 * v[0] + c(0, 1, 2);
            const double spills = v[2] * v[4] > c(1, 100, 250) ? 0.5 : 1;
            const double crowds = v[1] > c(2, 8, 14) ? 0.7 : 1;
            return Figures{std::pow(v[2], 0.35) * c(3 + v[3], 0.75, 1) * (1 + 0.05 * v[4]) * spills * crowds *
                               100 / time,
                           time * std::pow(v[2], 0.65), v[0] * (1 + v[2] / 100) + v[4]};
          }};
}

SearchProblem rival_engines(const Draws& c) {
  auto axes = alike(4, 9, true);
  axes.push_back(unordered("kind", 4));
  return {"", 0.03, axes, [c](const Values& v) {
            double off = 0;
            for (size_t axis = 0; axis < 4; ++axis)
              off += 0.6 * squared((v[axis] - c(4 * v[4] + static_cast<double>(axis), 3, 9)) / 8);
            return Figures{c(20 + v[4], 75, 100) * std::exp(-off), (v[0] + v[1] + 3) * c(24 + v[4], 0.8, 1.2),
                           v[2] + v[3] + c(28 + v[4], 0, 2)};
          }};
}

SearchProblem tiled_kernel(const Draws& c) {
  return {"",
          0.03,
          {doubling("m", 7, 8), doubling("n", 7, 8), doubling("k", 6, 8), doubling("warps", 5),
           ordered("stages", 6), unordered("order", 3), unordered("swizzle", 2)},
          [c](const Values& v) {
            const double reuse = v[0] * v[1] / (v[0] + v[1]);
            const double shared = (v[0] + v[1]) * v[2] * v[4];
            const double occupancy = 1 / (1 + shared / c(0, 4e4, 12e4) +
                                          squared(std::log2(v[0] * v[1] / v[3] / c(1, 1000, 4000))) / 20);
            const double speed =
                reuse / (reuse + c(2, 20, 60)) * occupancy * v[2] / (v[2] + 10) * (1 - c(3, 0.2, 0.5) / v[4]);
            return Figures{1000 * speed * c(4 + v[5] + 3 * v[6], 0.85, 1),
                           std::sqrt(v[0] * v[1]) * std::pow(v[2], c(10, 0.1, 0.4)), shared};
          }};
}

SearchProblem queueing_server(const Draws& c) {
  return {"",
          0.04,
          {ordered("rate", 40), doubling("seats", 7, 2), doubling("tokens", 7, 128),
           ordered("share", 8, 60, 1, 5), unordered("queueing", 3), unordered("graphs", 2)},
          [c](const Values& v) {
            const double seats = std::min(v[1], v[3] * c(0, 0.4, 0.9));
            const double capacity = c(1, 40, 60) * seats / (seats + 14) * v[2] / (v[2] + 300) *
                                    c(2 + v[4], 0.8, 1) * (1 + 0.12 * v[5]);
            const double served = std::pow(std::pow(v[0], -4) + std::pow(capacity, -4), -0.25);
            return Figures{
                served,
                (1 + v[2] / c(5, 800, 3000)) * (1 + 8 * std::pow(v[0] / capacity, 3)) * (1 + seats / 60),
                v[3] + v[2] / 400 + 4 * v[5]};
          }};
}

SearchProblem speculation(const Draws& c) {
  return {"",
          0.02,
          {ordered("draft", 12), unordered("drafter", 6), ordered("floor", 10, 0), doubling("rows", 6),
           unordered("format", 4), ordered("cores", 12)},
          [c](const Values& v) {
            const double accepted = c(v[1], 0.5, 0.85) * (1 + v[2] / 70) * c(6 + v[4], 0.9, 1);
            const double length = v[0] * (1 - v[2] / 14);
            const double tokens = (1 - std::pow(accepted, length + 1)) / (1 - accepted);
            const double step =
                (1 + length * (0.03 + 0.15 * c(v[1]) * c(10 + v[1], 0.5, 1.5)) + v[3] * length / 15 / v[5]) *
                c(16 + v[4], 0.6, 1) * (2 / v[5] + 1 + v[5] / 30);
            return Figures{std::pow(v[3], 0.4) * tokens / step * 100, step * (1 + v[3] / 10),
                           v[3] * (v[0] + 4) * c(20 + v[4], 0.5, 1)};
          }};
}

SearchProblem parallel_plan(const Draws& c) {
  return {"",
          0.05,
          {doubling("tensor", 4), doubling("stages", 4), doubling("micro", 8), ordered("overlap", 8, 0),
           unordered("links", 4), unordered("recompute", 3), ordered("buckets", 16)},
          [c](const Values& v) {
            const double bubble = v[2] / (v[2] + v[1] - 1);
            const double talk =
                (v[0] - 1) * c(v[4], 0.05, 0.3) * (1 - v[3] / 10) + squared((v[6] - c(4, 4, 13)) / 14);
            const double speed = std::pow(v[0] * v[1], c(5, 0.3, 0.5)) * bubble /
                                 (1 + talk + v[2] / c(6, 80, 300)) * (1 - 0.1 * v[5]) *
                                 (1 - squared(v[3] / 16));
            return Figures{100 * speed, (1 + v[1] * 0.5 + v[2] / 10) * (1 + talk),
                           (30 + v[2] * (3 - v[5])) / (v[0] * v[1])};
          }};
}

SearchProblem rolling_hills(const Draws& c) {
  return {"", 0.03, alike(5, 15, true), [c](const Values& v) {
            double speed = 0, delay = 0;
            for (size_t axis = 0; axis < v.size(); ++axis) {
              const auto at = static_cast<double>(axis);
              speed += c(at, 0.03, 0.12) * std::sin(v[axis] * c(5 + at, 0.3, 0.9) + c(10 + at, 0, 6)) +
                       c(15 + at, 0.05, 0.3) * std::log(v[axis]);
              delay += c(20 + at, 0.2, 1) * v[axis];
            }
            return Figures{100 * std::exp(speed - squared((v[0] - v[3]) / 25)), delay, v[1] * v[4] + v[2]};
          }};
}

using Maker = SearchProblem (*)(const Draws&);
const std::map<std::string, Maker> kTuning = {
    {"server_flags", server_flags}, {"many_knobs", many_knobs}, {"slanted_ridge", slanted_ridge},
    {"switches", switches},         {"cliffs", cliffs},         {"rival_engines", rival_engines}};
const std::map<std::string, Maker> kHeldOut = {{"tiled_kernel", tiled_kernel},
                                               {"queueing_server", queueing_server},
                                               {"speculation", speculation},
                                               {"parallel_plan", parallel_plan},
                                               {"rolling_hills", rolling_hills}};

}  // namespace

size_t SearchProblem::points() const {
  size_t count = 1;
  for (const Axis& axis : axes) count *= axis.numbers.size();
  return count;
}

std::vector<double> SearchProblem::values_at(size_t point) const {
  Values values(axes.size());
  for (size_t axis = axes.size(); axis-- > 0; point /= axes[axis].numbers.size())
    values[axis] = axes[axis].numbers[point % axes[axis].numbers.size()];
  return values;
}

std::string SearchProblem::sweep(const std::string& search) const {
  std::string text = "params: {engine: command, command: [x]}\nmatrix:\n";
  for (const Axis& axis : axes) {
    const auto spelling = [&](double number) {
      return axis.is_ordered ? fmt::format("{}", number) : std::string(1, static_cast<char>('a' + number));
    };
    text += fmt::format("  {}: [{}]\n", axis.name, join(mapped(axis.numbers, spelling), ", "));
  }
  return text +
         fmt::format("goal: {{maximize: speed, such_that: delay <= {}}}\nsearch: {{{}}}\n", bound, search);
}

std::vector<std::string> tuning_problems() { return keys_of(kTuning); }
std::vector<std::string> held_out_problems() { return keys_of(kHeldOut); }

SearchProblem search_problem(const std::string& name, uint64_t seed) {
  Noise random(seed_from(name) + seed);
  Draws draws{Values(300)};
  for (double& draw : draws.all) draw = random.uniform();
  SearchProblem problem = (kTuning.contains(name) ? kTuning : kHeldOut).at(name)(draws);
  problem.name = name;
  std::vector<Figures> sample(2000);
  for (Figures& truth : sample)
    truth = problem.truth(
        problem.values_at(static_cast<size_t>(random.uniform() * static_cast<double>(problem.points()))));
  problem.capacity = quantile(mapped(sample, &Figures::memory), 0.8);
  std::erase_if(sample, [&](const Figures& truth) { return truth.memory > problem.capacity; });
  problem.bound = 1.003 * median(mapped(sample, &Figures::delay));  // so that no point sits exactly on it
  for (size_t point = 0; point < problem.points(); ++point) {
    if (const Figures truth = problem.truth(problem.values_at(point)); problem.is_feasible(truth))
      problem.best = std::max(problem.best, truth.speed);
  }
  return problem;
}

}  // namespace nightbench
