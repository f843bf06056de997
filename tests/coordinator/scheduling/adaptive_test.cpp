#include "tests/coordinator/scheduling/scheduling.h"
#include "tests/support/noise.h"

namespace nightbench {

class Adapting : public Scheduling {
 protected:
  // Point x has noise of sigmas[x - 1], and fails if that is below zero. Returns each point's trials.
  std::vector<int> run(const std::vector<double>& sigmas, const std::string& keys, size_t jobs = SIZE_MAX) {
    submit(command_sweep(static_cast<int>(sigmas.size()), keys));
    hello(fake_agent("a"));
    Noise noise(3);
    std::vector<int> trials(sigmas.size());
    while (!assigned["a"].empty() && results.size() < jobs) {
      const Job job = next("a");
      const auto point = static_cast<size_t>(job.params.at("x").integer() - 1);
      Result result = result_for(job, sigmas[point] < 0 ? Status::failed : Status::ok, std::nullopt);
      result.metrics["m"] = {"s", {noise.gaussian(sigmas[point])}, {}};
      EXPECT_EQ(job.identity.trial, ++trials[point]);
      note(scheduler.on_report({"a"}, {job.identity.id, to_record(result), ""}, now));
    }
    return trials;
  }
};

TEST_F(Adapting, StopsEachPointWhenItIsPreciseOrHasHadTheMost) {
  const std::vector<int> trials =
      run({0.001, 0.02, 0.3, -1}, "trials: {min: 2, max: 60, precision: 2%, metric: m}");
  EXPECT_THAT(trials, ElementsAre(8, AllOf(testing::Gt(8), testing::Lt(60)), 60, 2));
  EXPECT_EQ(finished, 1);
  EXPECT_EQ(outlook.total, results.size());
  EXPECT_TRUE(results.front().adaptive);
}

TEST_F(Adapting, SpendsAShortNightOnTheWidestInterval) {
  EXPECT_THAT(run({0.03, 0.3, 0.03}, "trials: {max: 100, precision: 0.1%, metric: m}", 34),
              ElementsAre(8, 18, 8));
  note(scheduler.on_cancel({"0123456789ab"}, now));
  EXPECT_EQ(finished, 1);
  EXPECT_EQ(outlook.total, results.size());
}

TEST_F(Adapting, APairGoesOnTogether) {
  EXPECT_THAT(run({0.001, 0.3}, "trials: {max: 12, metric: m}\npair_on: x"), ElementsAre(12, 12));
  EXPECT_FALSE(results.back().job.pair_id.empty());
  EXPECT_EQ(results.back().job.pair_id, results.at(22).job.pair_id);
}

TEST_F(Adapting, EndsWhenItsMachineHasGone) {
  run({0.3, 0.3}, "trials: {metric: m}\nrun_on: {wait: 1m}", 20);
  note(scheduler.on_goodbye({"a"}, now));
  pass(120);
  EXPECT_EQ(finished, 1);
  EXPECT_EQ(outlook.total, results.size());
}

TEST_F(Adapting, RefusesBoundsThatCouldNeverStop) {
  for (const auto& entry : std::map<std::string, std::string>{{"{min: 9, max: 8}", "no less than min"},
                                                              {"{min: 2, max: 5}", "at least 8"},
                                                              {"{precision: 2}", "a percentage such as 2%"},
                                                              {"{mni: 2}", "did you mean 'min'"}})
    EXPECT_THAT(error_of([&] { plan_from(command_sweep(1, "trials: " + entry.first)); }),
                HasSubstr(entry.second));
}

}  // namespace nightbench
