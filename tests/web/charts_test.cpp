#include "tests/web/dashboard.h"

namespace nightbench {
namespace {

class Charts : public Dashboard {
 protected:
  std::vector<Json> charts_under(const std::string& heading) {
    return charts_in(under(heading, page("/sweeps/nightly")));
  }
  static std::vector<double> along(const char* axis, const Json& series) {
    std::vector<double> values;
    for (const Json& mark : series["marks"]) values.push_back(mark[axis]);
    return values;
  }
  static Change with_metrics(const Metrics& metrics) {
    return [metrics](Result& result) { result.metrics = metrics; };
  }
};

TEST_F(Charts, ANumericAxisGetsLinesWithTheFiguresOfTheTable) {
  for (const int batch : {8, 1, 4, 2}) add_trials({{"batch", batch}}, 100.0 * batch);
  const Json chart = charts_under("Charts").at(0);
  EXPECT_EQ(chart["kind"], "lines");
  EXPECT_EQ(chart["x"]["title"], "batch (sequences)");
  EXPECT_EQ(chart["y"]["title"], "decode.throughput (tokens/s)");
  EXPECT_THAT(along("x", chart["series"][0]), ElementsAre(1, 2, 4, 8));
  const Json& mark = chart["series"][0]["marks"][1];
  EXPECT_EQ(mark["y"], 199.9);
  EXPECT_EQ(mark["low"], 199.4);
  EXPECT_EQ(mark["high"], 200.4);
  EXPECT_THAT(page(mark["link"]), HasSubstr("batch=2"));
}

TEST_F(Charts, ACategoricalAxisGetsBarsAndEachHardwareClassAPanelOnOneScale) {
  for (const auto& [name, speed] : {std::pair("Slow", 10.0), std::pair("Quick", 500.0)}) {
    const auto on = [model = name](Result& result) { result.hardware = fake_hardware(Device::cpu, model); };
    add_trials({{"precision", "fp32"}}, speed, on);
    add_trials({{"precision", "bf16"}}, 2 * speed, on);
  }
  const std::vector<Json> charts = charts_under("Charts");
  ASSERT_EQ(charts.size(), 2);
  EXPECT_EQ(charts[0]["kind"], "bars");
  EXPECT_THAT(charts[0]["x"]["levels"].get<std::vector<std::string>>(),
              testing::UnorderedElementsAre("fp32", "bf16"));
  EXPECT_EQ(charts[0]["y"], charts[1]["y"]);
  EXPECT_EQ(between(page("/sweeps/nightly"), "<article class=\"card\">", "</article>").size(), 2);
}

TEST_F(Charts, TwoAxesGetAHeatMapInWhichAFailureIsNoNumber) {
  add_trials({{"batch", 1}, {"prompt_len", 8}}, 100, with_metrics({{"score", {"ops/s", {10}, {}}}}));
  add_trials({{"batch", 1}, {"prompt_len", 16}}, 100, with_metrics({{"score", {"ops/s", {20}, {}}}}));
  add_trials({{"batch", 2}, {"prompt_len", 8}}, 100, with_metrics({{"score", {"ops/s", {70}, {}}}}));
  add_trials({{"batch", 2}, {"prompt_len", 16}}, 0, ending(Status::oom, "no room"));
  const std::string map = under("Heat map", page("/sweeps/nightly"));
  EXPECT_THAT(between(map, "<td class=\"", "\""), ElementsAre("shade0", "shade1", "shade6", "unmeasured"));
  EXPECT_THAT(map, AllOf(HasSubstr(">oom</a>"), HasSubstr("score (ops/s)")));
}

TEST_F(Charts, ColdCostStandsAgainstSteadySpeedWithThePayback) {
  add_trials({{"compile", false}}, 0, with_metrics({{"generate.latency", {"s", {2, 2, 2}, {0}}}}));
  add_trials({{"compile", true}, {"dynamic_length_multiplier", 8}}, 0,
             with_metrics({{"generate.latency", {"s", {12, 1, 1}, {0}}}}));
  const std::string shown = under("Cold start against steady speed", page("/sweeps/nightly"));
  EXPECT_THAT(shown, AllOf(HasSubstr(">11 generations<"), Not(HasSubstr("noise"))));
  const Json chart = charts_in(shown).at(0);
  std::map<std::string, std::pair<double, double>> dots;
  for (const Json& series : chart["series"])
    dots[series["name"]] = {along("x", series).at(0), along("y", series).at(0)};
  EXPECT_EQ(dots.size(), 2);
  EXPECT_EQ(dots.at("multiplier 8"), std::pair(12.0, 1.0));
}

TEST_F(Charts, LatencyByPositionStartsAtTheSecondToken) {
  add_trials({{"new_tokens", 4}}, 0,
             with_metrics({{"per_token.latency", {"s", {9, 9, 9, 0.002, 0.003, 0.005}, {0, 1, 2}}}}));
  const Json chart = charts_under("Latency by token position").at(0);
  EXPECT_EQ(chart["y"]["title"], "per_token.latency (ms)");
  EXPECT_THAT(along("x", chart["series"][0]), ElementsAre(2, 3, 4));
  EXPECT_THAT(along("y", chart["series"][0]), ElementsAre(2, 3, 5));
}

TEST_F(Charts, EachPolicyIsALineOverBudgetAndOverOperations) {
  for (const char* policy : {"forced_single", "dense_forced"}) {
    for (const int budget : {2, 4}) {
      add_trials({{"policy", policy}, {"budget", budget}}, 0,
                 with_metrics({{"per_token.latency", {"s", {0.001 * budget}, {}}},
                               {"ops_per_token", {"ops", {3e6 * budget}, {}}}}));
    }
  }
  const std::vector<Json> charts = charts_under("Latency by policy");
  ASSERT_EQ(charts.size(), 2);
  EXPECT_EQ(charts[0]["series"].size(), 2);
  EXPECT_THAT(along("x", charts[0]["series"][0]), ElementsAre(2, 4));
  EXPECT_EQ(charts[1]["x"]["title"], "ops_per_token (Mops)");
  EXPECT_THAT(along("x", charts[1]["series"][1]), ElementsAre(6, 12));
  EXPECT_THAT(under("Charts", page("/sweeps/nightly")), Not(HasSubstr("per_token.latency")));
}

TEST_F(Charts, AShareOfTheLimitIsAPercentageOfTheWhole) {
  add_trials({}, 0, with_metrics({{"decode.bandwidth_share", {"", {0.4}, {}}}}));
  const Json chart = charts_under("Share of the hardware's limit").at(0);
  EXPECT_EQ(chart["y"]["title"], "decode.bandwidth_share (%)");
  EXPECT_EQ(chart["y"]["most"], 100);
  EXPECT_THAT(along("y", chart["series"][0]), ElementsAre(40));
}

TEST_F(Charts, ASeriesHasOneLookThoughAChartLacksTheOthers) {
  for (const int batch : {1, 2, 4}) {
    add_trials({{"batch", batch}, {"precision", "fp32"}}, 100);
    add_trials({{"batch", batch}, {"precision", "bf16"}}, 100,
               [](Result& result) { result.metrics["prefill.throughput"] = {"tokens/s", {5}, {}}; });
  }
  const std::vector<Json> charts = charts_under("Charts");
  EXPECT_EQ(charts.at(1)["series"].size(), 1);
  EXPECT_EQ(charts[1]["series"][0]["style"], charts[0]["series"].at(1)["style"]);
}

TEST_F(Charts, WhatHasNoRoomIsCounted) {
  for (int name = 0; name < 43; ++name)
    add_trials({{"model", fmt::format("m{}", name)}}, 100, [](Result&) {}, 1);
  EXPECT_EQ(charts_under("Charts").at(0)["series"][0]["marks"].size(), 40);
  EXPECT_THAT(page("/sweeps/nightly"), HasSubstr("Left out for room: 3 values"));
}

}  // namespace
}  // namespace nightbench
