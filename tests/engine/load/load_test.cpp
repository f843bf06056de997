#include <numeric>

#include "base/statistics/estimates.h"
#include "base/text.h"
#include "engine/load/doubts.h"
#include "engine/load/monitor.h"
#include "engine/load/rate_search.h"
#include "tests/support/expect.h"

namespace nightbench {

TEST(ArrivalTimes, AreSeededOfferTheExactRateAndHaveTheirDistributionsSpread) {
  constexpr size_t kCount = 20'000;
  for (const auto& [arrivals, burstiness, spread] :
       {std::tuple(Arrivals::constant, 1.0, 0.0), std::tuple(Arrivals::poisson, 9.0, 1.0),
        std::tuple(Arrivals::gamma, 0.25, 2.0), std::tuple(Arrivals::gamma, 4.0, 0.5)}) {
    std::vector<Seconds> times = arrival_times(kCount, kCount / 10.0, arrivals, burstiness, 1);
    EXPECT_EQ(times, arrival_times(kCount, kCount / 10.0, arrivals, burstiness, 1));
    EXPECT_EQ(times == arrival_times(kCount, kCount / 10.0, arrivals, burstiness, 2),
              arrivals == Arrivals::constant);
    EXPECT_TRUE(std::ranges::is_sorted(times));
    std::adjacent_difference(times.begin(), times.end(), times.begin());
    const Summary gaps = summarize({times.begin() + 1, times.end()});
    EXPECT_NEAR(gaps.mean, 0.1, 1e-4);
    EXPECT_NEAR(gaps.stdev.value() / gaps.mean, spread, 0.03 * spread + 1e-6);
  }
}

// A server of `slots` places that each take a second, where the SLO holds up to `slo_limit`.
TEST(RateSearch, BracketsTheLowerOfTheCapacityAndTheSlosLimit) {
  Random random(0);
  for (int round = 0; round < 500; ++round) {
    const auto slots = static_cast<double>(1 + random.below(600));
    const double slo_limit = 0.1 + 2 * slots * random.fraction();
    int probes = 0;
    const RateBracket found = find_max_rate(
        {[&](size_t clients) {
           return ++probes, RateProbes::Closed{std::min(static_cast<double>(clients), slots), true};
         },
         [&](double rate) { return ++probes, rate <= slo_limit; }},
        4096);
    const double truth = std::min(slots, slo_limit);
    ASSERT_TRUE(found.low <= truth && truth <= found.high && found.low >= 0.95 * found.high)
        << slots << " " << slo_limit;
    EXPECT_LE(probes, 25);
  }
}

TEST(RateSearch, GivesZeroIfASingleClientMissesTheSlo) {
  const RateBracket found =
      find_max_rate({[](size_t) { return RateProbes::Closed{3, false}; }, nullptr}, 4096);
  EXPECT_EQ(found.low, 0);
  EXPECT_EQ(found.high, 3);
}

TEST(RandomPrompts, DifferFromRunToRunOnlyInTheirFirstWords) {
  const LoadParams load({{"engine", "server"}, {"prompt_len", 100}, {"length_spread", 0.5}});
  const std::optional<WorkloadFile> none;
  const Prompts prompts(load, none, {.overhead = 10}, 7, 1);
  std::set<size_t> lengths;
  std::set<std::pair<size_t, int64_t>> blocks;
  for (size_t index = 0; index < 200; ++index) {
    const std::string one = prompts.conversation(index, 1).turns[0].messages[0].content;
    const std::string other = prompts.conversation(index, 2).turns[0].messages[0].content;
    EXPECT_NE(one.substr(0, 20), other.substr(0, 20));
    EXPECT_EQ(one.substr(20), other.substr(20));
    EXPECT_EQ(*lengths.insert(split(trim(one), ' ').size() + 10).first,
              prompts.expected(index, blocks).prompt_tokens);
  }
  EXPECT_NEAR(static_cast<double>(*lengths.begin()), 50, 3);
  EXPECT_NEAR(static_cast<double>(*lengths.rbegin()), 150, 3);
  EXPECT_THAT(error_of([&] { Prompts(load, none, {.overhead = 50}, 7, 1); }), HasSubstr("raise prompt_len"));
}

TEST(LoadGeneratorsOwnLimit, IsToldByItsCpuItsLagOrAFullMachine) {
  const auto verdict = [](Seconds cpu_time, Seconds lag, std::optional<double> busy_share) {
    const LoadRun run{std::vector<RequestRow>(10, {.lag = lag, .ttft = 0.1}), {}, 10, cpu_time};
    return why_client_bound(run, busy_share, 2).value_or("no");
  };
  EXPECT_EQ(verdict(0.1, 0.001, 1), "no");
  EXPECT_EQ(verdict(3, 0.001, 0.5), "no");
  EXPECT_EQ(verdict(3, 0.001, std::nullopt), "no");
  EXPECT_THAT(verdict(9, 0.001, 0.5), HasSubstr("kept its core 90% busy"));
  EXPECT_THAT(verdict(0.1, 0.02, 0.5), HasSubstr("left 20 ms or more"));
  EXPECT_THAT(verdict(3, 0.001, 0.95), HasSubstr("took 0.3 of the 2 CPUs"));
}

TEST(ServerGauges, AreSummedOverTheirSeries) {
  const std::string text =
      "# HELP a:b the a:b 9\na:b{x=\"} 7\"} 2.0 1700\na:b_total 50\nc_a:b 9\na:b 3\na:b NaN";
  EXPECT_EQ(sum_of_gauge(text, "a:b"), std::pair(5.0, size_t{2}));
  EXPECT_EQ(sum_of_gauge(text, "b"), std::nullopt);
}

}  // namespace nightbench
