#include "analysis/generations.h"

#include "tests/analysis/stored_results.h"

namespace nightbench {
namespace {

class ColdStarts : public StoredResults {
 protected:
  void add_point(const Params& params, std::vector<double> warmups, double steady) {
    Samples samples{"s", std::move(warmups), {}};
    for (size_t run = 0; run < samples.values.size(); ++run) samples.warmups.insert(run);
    samples.values.push_back(steady);
    add_trials(params, 0, [&](Result& result) { result.metrics = {{"generate.latency", samples}}; }, 1);
  }
  std::vector<ColdStart> starts(const std::string& filter = "") {
    return cold_starts_of(database, summarize_points(select_results(database, filter)));
  }
};

TEST_F(ColdStarts, CompilingPaysWhenAddingUpTheGenerationsSaysSo) {
  Random random(3);
  for (int batch = 1; batch <= 60; ++batch) {
    // By generation; the last repeats.
    std::array<std::vector<double>, 2> times;
    for (const size_t compiled : {0U, 1U}) {
      std::vector<double>& own = times.at(compiled);
      for (uint64_t runs = 1 + random.below(3); runs > 0; --runs)
        own.push_back(static_cast<double>(1 + random.below(compiled == 1 ? 40 : 10)));
      const auto steady = static_cast<double>(1 + random.below(compiled == 1 ? 4 : 8));
      add_point({{"batch", batch}, {"compile", compiled == 1}}, own, steady);
      own.push_back(steady);
    }
    size_t ahead_from = 1;
    double behind = 0;
    for (size_t run = 0; run < 1000; ++run) {
      behind += times[1][std::min(run, times[1].size() - 1)] - times[0][std::min(run, times[0].size() - 1)];
      if (behind > 0) ahead_from = run + 2;
    }
    const std::vector<ColdStart> pair = starts(fmt::format("batch = {}", batch));
    ASSERT_EQ(pair.size(), 2);
    EXPECT_EQ(pair[pair[0].compiled ? 0 : 1].pays_after,
              times[1].back() < times[0].back() ? std::optional(ahead_from) : std::nullopt);
  }
}

TEST_F(ColdStarts, WhereAllAreCompiledTheBaselineHasTheFewestPlans) {
  add_point({{"compile", true}, {"dynamic_length_multiplier", 8}}, {10}, 1);
  add_point({{"compile", true}, {"dynamic_length_multiplier", 512}}, {4}, 3);
  add_point({{"compile", true}, {"dynamic_length_multiplier", 512}, {"batch", 2}}, {1}, 1);
  const std::vector<ColdStart> found = starts();
  ASSERT_EQ(found.size(), 2);
  const size_t small = found[0].steady == 1 ? 0 : 1;
  EXPECT_EQ(found[small].baseline, found[1 - small].point);
  EXPECT_EQ(found[small].pays_after, 4);
  EXPECT_FALSE(found[1 - small].baseline);
}

TEST(LatencyByPosition, IsTheMedianOverWholeMeasuredGenerations) {
  const Samples gaps{"s", {50, 50, 1, 4, 9, 5, 2, 6}, {0, 1}};
  EXPECT_THAT(latency_by_position(gaps, {{"new_tokens", 3}}), ElementsAre(2, 5));
  EXPECT_THAT(latency_by_position(gaps, {{"new_tokens", 5}}), testing::IsEmpty());
  EXPECT_THAT(latency_by_position(gaps, {}), testing::IsEmpty());
}

}  // namespace
}  // namespace nightbench
