#include "analysis/percentiles.h"
#include "analysis/compare.h"
#include "analysis/filter.h"
#include "analysis/history.h"
#include "tests/analysis/stored_results.h"
#include "views/summary_table.h"

namespace nightbench {

class Percentiles : public StoredResults {
 protected:
  // Gaps of 1 to `count` ms after a slow warm-up, of which the top 5% are `tail` times as long.
  void add_gaps(const std::string& commit, int count, double tail) {
    add_trials({}, 100, [=](Result& result) {
      Samples& gaps = result.metrics["per_token.latency"] = {"s", {99}, {0}};
      for (int gap = 1; gap <= count; ++gap)
        gaps.values.push_back(gap * (gap > 0.95 * count ? tail : 1) / 1000 + 1e-9 * result.job.trial);
      result.code.commit = commit;
    });
  }

  Figure figure(const std::string& filter, const std::string& metric) {
    std::vector<ResultRow> rows = select_results(database, filter);
    add_percentiles(database, rows, {metric});
    return summarize_points(rows).at(0).figures.at(metric);
  }
};

TEST_F(Percentiles, AreOfEachTrialsMeasuredSamplesAndSayWhenThoseAreTooFew) {
  add_gaps("aaaa", 101, 1);
  add_gaps("bbbb", 21, 1);
  for (const int rank : Percentile::kRanks) {
    const Figure found = figure("commit = aaaa", fmt::format("per_token.latency.p{}", rank));
    EXPECT_NEAR(found.median, (rank + 1) / 1000.0, 1e-7);
    EXPECT_EQ(found.better, Better::lower);
    EXPECT_FALSE(found.has_too_few_samples);
  }
  EXPECT_FALSE(figure("commit = bbbb", "per_token.latency.p95").has_too_few_samples);
  EXPECT_THAT(figure_text(figure("commit = bbbb", "per_token.latency.p99")),
              testing::EndsWith("ms (too few samples)"));
  EXPECT_THAT(error_of([&] { check_metric_names(database, {"nothing.p99"}); }),
              HasSubstr("no result has the metric"));
}

TEST_F(Percentiles, ASlowerTailShowsInFiltersComparisonsAndHistoriesThoughTheMedianIsTheSame) {
  // Enough to fill a block of the index.
  for (int commit = 0; commit < 50; ++commit)
    add_gaps(fmt::format("c{:03}", commit), 100, commit < 25 ? 1 : 3);
  for (const Judging judging : {Judging::whole_points, Judging::single_results})
    EXPECT_EQ(select_results(database, "per_token.latency.p99 > 200ms", {}, judging).size(), 150);
  const Comparison comparison = compare_results(
      database, {"commit = c000", "commit = c049", "", {"per_token.latency", "per_token.latency.p99"}});
  EXPECT_THAT(comparison.verdicts(0.02), ElementsAre(Verdict::same, Verdict::slower));
  const std::vector<History> histories =
      histories_of(database, select_results(database, ""), {.metric = "per_token.latency.p99"});
  ASSERT_EQ(histories.at(0).changes.size(), 1);
  EXPECT_EQ(histories[0].changes[0].at.step, 25);
}

}  // namespace nightbench
