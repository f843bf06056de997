// How often the statistics are wrong, on seeded timings with skewed noise, outliers and drift. Each test
// prints the rates that docs/comparing.md gives, which are from `ops/test-slow statistics`.

#include <algorithm>
#include <cstdio>

#include "analysis/ratio.h"
#include "base/statistics/change_points.h"
#include "tests/support/expect.h"
#include "tests/support/noise.h"

namespace nightbench {
namespace {

double rate_of(const char* what, uint64_t runs, const std::function<bool(Noise&)>& happens) {
  runs *= size_from("NIGHTBENCH_RUNS_FACTOR", 1);
  double count = 0;
  for (uint64_t run = 0; run < runs; ++run) {
    Noise noise(seed_from(what) + run);
    count += static_cast<double>(happens(noise));
  }
  fmt::print("{}: {:.1f}% of {} runs\n", what, 100 * count / static_cast<double>(runs), runs);
  return count / static_cast<double>(runs);
}

struct Night {
  size_t points = 1;
  size_t trials = 20;
  double slowdown = 0;  // of the first point
  double drift = 0;     // how much slower the machine ends the night
  bool rough = false;
  bool paired = true;
};

// In rounds, as the scheduler runs them: a pair back to back in either order, or each side anywhere in its
// round.
std::vector<Ratio> measure_night(const Night& night, Noise& noise) {
  std::vector<Ratio> rows;
  for (size_t point = 0; point < night.points; ++point) {
    std::vector<TrialValue> base;
    std::vector<TrialValue> candidate;
    for (size_t round = 0; round < night.trials; ++round) {
      const auto timing = [&](double place) {
        const double machine =
            1 + night.drift * (static_cast<double>(round) + place) / static_cast<double>(night.trials);
        return machine * (night.rough ? noise.rough() : noise.gaussian());
      };
      const double place = noise.uniform();
      const double step = (noise.uniform() < 0.5 ? -0.5 : 0.5) / static_cast<double>(night.points);
      const PairId pair{night.paired ? std::to_string(round) : ""};
      base.push_back({timing(place), pair});
      candidate.push_back(
          {timing(night.paired ? place + step : noise.uniform()) * (point == 0 ? 1 + night.slowdown : 1),
           pair});
    }
    rows.emplace_back(base, candidate, Better::lower);
  }
  return rows;
}

double firing_rate(const char* what, uint64_t runs, const Night& night) {
  return rate_of(what, runs, [&](Noise& noise) {
    const Gate gate = judge_gate(measure_night(night, noise), 0);
    return night.slowdown > 0 ? static_cast<bool>(gate.fired[0]) : std::ranges::count(gate.fired, true) > 0;
  });
}

std::vector<ChangePoint> changes_in(Noise& noise, size_t trials, size_t step_at, double drift,
                                    size_t commits = 200) {
  std::vector<std::vector<double>> steps(commits);
  for (size_t commit = 0; commit < commits; ++commit) {
    const double level = (commit >= step_at ? 1.05 : 1) *
                         (1 + drift * static_cast<double>(commit) / static_cast<double>(commits));
    for (size_t trial = 0; trial < trials; ++trial) steps[commit].push_back(level * noise.rough());
  }
  return find_change_points(steps, kDefaultMargin);
}

bool encloses(const std::optional<Interval>& interval, double value) {
  return interval->low <= value && value <= interval->high;
}

}  // namespace

TEST(ErrorRates, AMediansIntervalCovers) {
  for (const size_t trials : {6, 12, 17}) {
    const std::string what = fmt::format("the interval of {} trials covers", trials);
    EXPECT_GE(rate_of(what.c_str(), 4000,
                      [&](Noise& noise) {
                        std::vector<double> values(trials);
                        for (double& value : values) value = noise.rough();
                        return encloses(median_interval(values), 1);
                      }),
              0.94);
  }
  // The drift is even about the night's middle, and far larger than the noise, so that is the median.
  EXPECT_GE(rate_of("the interval covers under a drift of 30%", 1000,
                    [](Noise& noise) {
                      std::vector<double> values;
                      for (int round = 0; round < 12; ++round)
                        values.push_back((0.85 + 0.3 * (round + noise.uniform()) / 12) * noise.rough());
                      return encloses(median_interval(values), 1);
                    }),
            0.94);
}

TEST(ErrorRates, AnIntervalStillCoversAfterAdaptiveStopping) {
  const auto stopping_on = [](const auto& interval_of, bool adversarial) {
    return [=](Noise& noise) {
      std::vector<double> values;
      for (;;) {
        values.push_back(noise.rough());
        const auto interval = interval_of(values);
        if (!interval) continue;
        const double middle = median(values);
        const bool stops = adversarial
                               ? !encloses(interval, 1)
                               : std::max(interval->high - middle, middle - interval->low) <= 0.02 * middle;
        if (stops || values.size() == 40) return encloses(interval, 1);
      }
    };
  };
  EXPECT_GE(rate_of("the sequence covers when stopped at 2%", 2000, stopping_on(median_sequence, false)),
            0.94);
  EXPECT_GE(rate_of("the sequence covers at every trial up to 40", 1000, stopping_on(median_sequence, true)),
            0.94);
  EXPECT_LT(
      rate_of("a fixed interval covers at every trial up to 40", 500, stopping_on(median_interval, true)),
      0.9);
}

TEST(ErrorRates, ARatiosIntervalCovers) {
  for (const bool paired : {true, false}) {
    EXPECT_GE(
        rate_of(paired ? "a paired ratio's interval covers" : "an unpaired ratio's interval covers", 2000,
                [&](Noise& noise) {
                  return encloses(measure_night({.points = 1,
                                                 .trials = 8,
                                                 .slowdown = 0.05,
                                                 .drift = 0.3,
                                                 .rough = true,
                                                 .paired = paired},
                                                noise)[0]
                                      .interval(),
                                  1.05);
                }),
        0.94);
  }
}

TEST(ErrorRates, AGateOfAAgainstASeldomFires) {
  EXPECT_LE(firing_rate("A/A over 50 points fires, paired", 300, {.points = 50, .drift = 0.3, .rough = true}),
            0.05);
  EXPECT_LE(firing_rate("A/A over 50 points fires, unpaired", 100,
                        {.points = 50, .drift = 0.3, .rough = true, .paired = false}),
            0.05);
  EXPECT_LE(firing_rate("A/A over 50 points fires, unpaired with no drift", 300,
                        {.points = 50, .trials = 12, .rough = true, .paired = false}),
            0.05);
}

TEST(ErrorRates, AGateFindsASlowdownOfFivePercent) {
  EXPECT_GE(firing_rate("found in 1 point", 500, {.slowdown = 0.05}), 0.95);
  EXPECT_GE(firing_rate("found in 1 point, with outliers", 500, {.slowdown = 0.05, .rough = true}), 0.7);
  EXPECT_GE(firing_rate("found in 1 of 50 points", 100, {.points = 50, .slowdown = 0.05}), 0.95);
  EXPECT_GE(firing_rate("found in 1 of 50 points, with outliers", 100,
                        {.points = 50, .slowdown = 0.05, .rough = true}),
            0.25);
}

TEST(ErrorRates, AStepOfFivePercentIsPlacedWithinTwoCommits) {
  const auto is_placed = [](size_t trials, double drift) {
    return [=](Noise& noise) {
      const auto at = static_cast<size_t>(20 + 160 * noise.uniform());
      const std::vector<ChangePoint> changes = changes_in(noise, trials, at, drift);
      return changes.size() == 1 && changes[0].step + 2 >= at && changes[0].step <= at + 2;
    };
  };
  EXPECT_GE(rate_of("a step is placed, 6 trials a commit", 60, is_placed(6, 0.05)), 0.95);
  EXPECT_GE(rate_of("a step is placed, 1 trial a commit", 60, is_placed(1, 0)), 0.85);
}

TEST(ErrorRates, FlatHistoriesSeldomGetAChangePoint) {
  const auto has_any = [](size_t trials, double drift, size_t commits) {
    return [=](Noise& noise) { return !changes_in(noise, trials, SIZE_MAX, drift, commits).empty(); };
  };
  EXPECT_LE(rate_of("flat, 6 trials a commit", 100, has_any(6, 0, 200)), 0.05);
  EXPECT_LE(rate_of("flat, 1 trial a commit", 100, has_any(1, 0, 200)), 0.05);
  EXPECT_LE(rate_of("drifting by 10%, 6 trials a commit", 60, has_any(6, 0.1, 200)), 0.05);
  EXPECT_LE(rate_of("flat over 8 commits, 3 trials each", 500, has_any(3, 0, 8)), 0.05);
}

TEST(ErrorRates, AShortHistoryShowsAClearStepAndARegressionThatWasMended) {
  const auto steps_at = [](const std::vector<double>& levels) {
    Noise noise(5);
    std::vector<std::vector<double>> steps;
    for (const double level : levels)
      steps.push_back(
          {level * noise.gaussian(0.01), level * noise.gaussian(0.01), level * noise.gaussian(0.01)});
    std::vector<size_t> found;
    for (const ChangePoint& change : find_change_points(steps, kDefaultMargin)) found.push_back(change.step);
    return found;
  };
  EXPECT_THAT(steps_at({1, 1, 1, 1, 1.2, 1.2}), ElementsAre(4));
  EXPECT_THAT(steps_at({0, 0, 0, 5, 5, 5}), ElementsAre(3));
  std::vector<double> levels(60, 1);
  std::fill_n(levels.begin() + 20, 5, 1.15);
  levels[40] = 3;
  EXPECT_THAT(steps_at(levels), ElementsAre(20, 25));
}

}  // namespace nightbench
