#include "tests/support/expect.h"
#include "tests/support/fixtures.h"

namespace nightbench {

TEST(SweepQuestions, LimitsAreReadInStoredUnitsAndEitherWayRound) {
  const Goal goal =
      plan_from(
          "params: {engine: server, url: 'http://localhost:1'}\ngoal:\n  minimize: tpot.p90\n  such_that:\n"
          "    - ttft.p99<=500ms AND 99% <= slo_attainment\n    - peak_memory_bytes < 2 GiB")
          ->definition()
          .goal.value();
  EXPECT_THAT(mapped(goal.limits,
                     [](const Limit& limit) {
                       return fmt::format("{} {} {} {}", limit.metric, name_of(limit.better), limit.bound,
                                          limit.holds(limit.bound));
                     }),
              ElementsAre("ttft.p99 lower 0.5 true", "slo_attainment higher 0.99 true",
                          "peak_memory_bytes lower 2147483648 false"));
}

TEST(SweepQuestions, MistakesAreNamedBeforeTheNight) {
  const std::string goal = "goal: {maximize: decode.throughput";
  for (const auto& [yaml, cause] : std::vector<std::pair<std::string, std::string>>{
           {"goal: {maximise: decode.throughput}", "did you mean 'maximize'"},
           {"goal: {maximize: decode.troughput}", "did you mean 'decode.throughput'"},
           {"goal: {maximize: a, minimize: b}", "either maximize or minimize"},
           {goal + ", such_that: batch <= 4}", "goes under where"},
           {goal + ", such_that: quality.kl <= 1 or ttft < 2}", "joined by 'and'"},
           {goal + ", such_that: decode.latency <= 500}", "needs a unit"},
           {"goal: {maximize: output_throughput}", "of engine: server"},
           {goal + ", such_that: quality.kl <= 5ms}", "a plain number"},
           {goal + ", such_that: quality.perplexity <= 9}", "needs a quality_text"},
           {goal + ", such_that: quality.kl <= 1}\nquality: false", "not measured"},
           {goal + ", per: modle}", "did you mean 'model'"},
           {"search: {budget: 300}", "needs a goal"},
           {goal + "}\nsearch: {budget: 5}", "from 12 to"},
           {goal + "}\nsearch: {budget: 50}\npair_on: batch", "does not go with pair_on"},
           {goal + "}\nsearch: 50\nwhere: batch > 2", "no point is left"},
           {"quality: sometimes", "true or false"},
           {"gate: 5%", "needs pair_on"},
           {"gate: 5", "%"},
           {"gate: 5%\npair_on: seed", "nothing to compare"},
           {"gate: {fail_if_slower: 5%, base: 3}\npair_on: batch", "which the pair of 1 and 2 lacks"},
           {"gate: 5%\npair_on: batch\ntrials: {max: 9}", "may need 12 trials to fail"}}) {
    EXPECT_THAT(
        error_of([&, &rest = yaml] { plan_from("params: {model: m}\nmatrix: {batch: [1, 2]}\n" + rest); }),
        AllOf(HasSubstr("s.yaml"), HasSubstr(cause)))
        << yaml;
  }
}

TEST(SweepQuestions, EachPairNeedsTheBaseAndEachValueOfPerAShareOfTheBudget) {
  const std::string grid = "params: {engine: command, command: [x]}\nmatrix: {x: [10, 5, 11], y: [1, 2]}\n";
  EXPECT_THAT(error_of([&] { plan_from(grid + "pair_on: x\nexclude: [{x: 10, y: 2}]\ngate: 5%"); }),
              HasSubstr("base is x '10', which the pair of 5 and 11 lacks"));
  EXPECT_THAT(error_of([&] { plan_from(grid + "goal: {maximize: speed, per: [x]}\nsearch: 30"); }),
              HasSubstr("at least 36 jobs"));
}

TEST(SweepQuestions, TheirKeysStayFreeParametersOfACommand) {
  const auto plan =
      plan_from(command_sweep(1), {"quality=high", "search=beam", "goal={minimize: wall.latency}"});
  EXPECT_THAT(describe(plan->params(0)), AllOf(HasSubstr("quality=high"), HasSubstr("search=beam")));
  EXPECT_TRUE(plan->definition().goal);
  EXPECT_FALSE(plan_from("params: {model: m}\nmatrix: {precision: [fp32, int4]}", {"quality=false"})
                   ->scores_quality());
}

TEST(SweepQuestions, AMangledOneIsRefusedOrPlanned) {
  Random random(0);
  size_t planned = 0;
  for (int round = 0; round < 3000; ++round) {
    const std::string keys = mutated(
        "goal: {maximize: speed, such_that: a <= 5ms and 2 > b, per: [x]}\nsearch: {budget: 8h, seed: 1}",
        random, "<>= {}[],0x%");
    planned += error_of([&] { plan_from(command_sweep(2, keys)); }).starts_with("s.yaml") ? 0U : 1U;
  }
  EXPECT_THAT(planned, AllOf(testing::Gt(20U), testing::Lt(600U)));
}

}  // namespace nightbench
