#include "analysis/sensitivity.h"
#include "tests/coordinator/goals/asking.h"
#include "views/answer_text.h"

namespace nightbench {

class SweepGate : public Asking {
 protected:
  // Two points, each with two sides and two metrics. Only the second point's decode is slowed.
  bool fails_at(double slowdown, double deviation, const std::string& gate = "5%") {
    measure = [=](const Job& job) {
      const double cost = number(job, "x") == 2 && number(job, "y") == 2 ? 1 + slowdown : 1;
      return Figures{{"decode.throughput", 100 / cost * noise_of(job, deviation)},
                     {"prefill.throughput", 900 * noise_of(job, deviation, "p")}};
    };
    submit("params: {engine: command, command: [x]}\nmatrix: {y: [1, 2], x: [1, 2]}\npair_on: x\ngate: " +
           gate);
    EXPECT_TRUE(work());
    return answer().gate_fails();
  }
};

TEST_F(SweepGate, RunsUntilEachPairIsDecided) {
  EXPECT_FALSE(fails_at(0, 0.005));
  EXPECT_EQ(results().size(), 4U * 8);
  EXPECT_THAT(gate_verdict_text(answer()), HasSubstr("passes: each of 4 rows is shown to be within 5%"));
  EXPECT_TRUE(fails_at(0.1, 0.005));
  EXPECT_EQ(results().size(), 2U * (8 + 10));
  EXPECT_THAT(answer_for_people(answer(), 200), AllOf(HasSubstr("x=2 against 1, at y=2  decode.throughput"),
                                                      HasSubstr("slower by more than 5% in 1 of 4 rows")));
  EXPECT_FALSE(fails_at(0.1, 0.005, "{fail_if_slower: 5%, base: 2}"));
  EXPECT_FALSE(fails_at(0.1, 0.005, "{fail_if_slower: 5%, metric: prefill.throughput}"));
  EXPECT_FALSE(fails_at(0.05, 0.05));
  EXPECT_EQ(trials_by_x().at(1), trials_by_x().at(2));
  EXPECT_THAT(gate_verdict_text(answer()), HasSubstr("undecided"));
}

TEST_F(SweepGate, APairStopsOnceOneOfItsRowsIsSlower) {
  EXPECT_TRUE(fails_at(0.1, 0.005, "0%"));
  EXPECT_EQ(
      std::ranges::count_if(results(), [](const ResultRow& row) { return spelled(row.params, "y") == "2"; }),
      20);
}

TEST_F(SweepGate, CutShortItNeverPassesALargeSlowdownAndARetryDecidesIt) {
  measure = [](const Job& job) {
    return Figures{{"decode.throughput", 100 / number(job, "x") * noise_of(job, 0.01)}};
  };
  for (size_t jobs = 30; jobs < 60; jobs += 4) {
    submit(
        "params: {engine: command, command: [x]}\nmatrix: {y: [1, 2, 3], x: [1, 2]}\npair_on: x\ngate: 5%");
    if (work(jobs)) break;
    jobs % 8 == 2 ? lose_agents() : carry_out(scheduler->on_cancel(submission.id, now));
    EXPECT_TRUE(answer().is_finished && answer().gate_fails()) << jobs;
    retry();
    ASSERT_TRUE(work());
    EXPECT_THAT(mapped(answer().gate, &GateRow::verdict), testing::Each(GateVerdict::slower)) << jobs;
  }
}

TEST_F(SweepGate, FailsIfTheCandidateBreaksOrLacksTheMetric) {
  for (const Figures& candidate : {Figures(), Figures{{"other", 1}}}) {
    measure = [&](const Job& job) {
      return number(job, "x") == 1 ? Figures{{"decode.throughput", 100}} : candidate;
    };
    submit(command_sweep(2, "pair_on: x\ngate: 5%"));
    ASSERT_TRUE(work());
    EXPECT_TRUE(answer().gate_fails());
    EXPECT_EQ(results().size(), 12U);
  }
}

TEST(ErrorRatesOfAGateInTheSweep, AreKeptHoweverItStopsAndItsPowerIsAsThePlanSays) {
  const auto plan = plan_from(
      "params: {engine: command, command: [x]}\nmatrix: {y: [1, 2], x: [1, 2]}\npair_on: x\ngate: 0%");
  const size_t runs = 400 * size_from("NIGHTBENCH_RUNS_FACTOR", 1);
  const auto share_failing = [&](double slowdown, const std::function<double(Noise&)>& factor) {
    size_t failed = 0;
    for (size_t run = 0; run < runs; ++run) {
      Noise noise(run);
      GateTally tally(plan);
      std::set<GateVerdict> all;
      for (uint32_t pair = 0; pair < 2; ++pair) {
        std::set<GateVerdict> verdicts = {GateVerdict::undecided};
        for (int trial = 1; trial <= 40 && verdicts.contains(GateVerdict::undecided) &&
                            !verdicts.contains(GateVerdict::slower);
             ++trial) {
          for (const uint32_t point : {2 * pair, 2 * pair + 1}) {
            const double cost = (point == 3 ? 1 + slowdown : 1) * factor(noise);
            tally.add("c", point, trial,
                      {Status::ok,
                       {{"decode.latency", {cost, "s", Better::lower}},
                        {"prefill.latency", {factor(noise), "s", Better::lower}}}});
          }
          if (trial >= 6) verdicts = distinct(tally.rows_of({"c", pair}), &GateRow::verdict);
        }
        all.merge(verdicts);
      }
      failed += all.contains(GateVerdict::slower) ? 1U : 0U;
    }
    return static_cast<double>(failed) / static_cast<double>(runs);
  };
  const double alarms = share_failing(0, &Noise::rough);
  const double slowdown = detectable_slowdown(*plan, 0.02).value();
  const double power = share_failing(slowdown, [](Noise& noise) { return noise.gaussian(); });
  fmt::print("over {} runs: false alarms {:.2f}%; {:.1f}% is found in {:.1f}%\n", runs, 100 * alarms,
             100 * slowdown, 100 * power);
  EXPECT_LE(alarms, 0.025);
  EXPECT_NEAR(power, 0.8, 0.1);
}

}  // namespace nightbench
