#include "analysis/compare.h"
#include "core/serving/request_metrics.h"
#include "tests/web/dashboard.h"

namespace nightbench {

class ServingPages : public Dashboard {
 protected:
  // TTFT is `ttft` times 0.01 to 1, and the load is met in full.
  void add_load(int parallel, int rate, Seconds ttft, const Change& change = [](Result&) {}) {
    const Params params = {{"engine", "server"},
                           {"server", "vllm"},
                           {"server.parallel", parallel},
                           {"request_rate", rate},
                           {"slo", "ttft <= 500ms"}};
    add_trials(params, 1, [&](Result& result) {
      RequestsEvent event;
      for (int at = 1; at <= 100; ++at) {
        const Seconds first = ttft * at / 100 * (1 + 1e-4 * result.job.trial);
        event.requests.push_back({.due = static_cast<double>(at) / rate,
                                  .ttft = first,
                                  .tpot = 0.01,
                                  .e2el = first + 0.09,
                                  .chunks = 10,
                                  .output_tokens = 10});
      }
      result.metrics.clear();
      add_requests(result, event);
      change(result);
    });
  }
};

TEST_F(ServingPages, ASweepOpensWithThroughputAgainstLatencyALineASettingAndItsSlo) {
  add_load(1, 1, 0.2);
  add_load(1, 2, 0.1);
  add_load(1, 4, 0.9);
  for (const int rate : {1, 2, 4}) add_load(4, rate, 0.1);
  const std::string markup = page("/sweeps/aaaaaaaaaaaa");
  EXPECT_EQ(between(markup, "<h2>", "</h2>").at(0), "Throughput against latency");
  const Json chart = charts_in(under("Throughput against latency", markup)).at(0);
  EXPECT_EQ(chart.at("x").at("title"), "ttft.p99 (ms)");
  EXPECT_EQ(chart.at("y").at("title"), "output_throughput (tokens/s)");
  EXPECT_EQ(chart.at("rules"), Json({500}));
  ASSERT_EQ(chart.at("series").size(), 2);
  EXPECT_EQ(chart.at("series")[0].at("name"), "server.parallel=1");
  EXPECT_THAT(mapped(chart.at("series")[0].at("marks"),
                     [](const Json& mark) { return std::round(mark.at("x").get<double>()); }),
              ElementsAre(198, 99, 891));
  EXPECT_EQ(charts_in(under("Percentiles", markup)).at(0).at("series").size(), 6);
  EXPECT_THAT(markup, Not(HasSubstr("too few requests")));

  add_load(8, 1, 0.1, [](Result& result) { result.metrics.at("ttft").values.resize(12); });
  EXPECT_THAT(page("/sweeps/aaaaaaaaaaaa"), HasSubstr("too few requests for a 99th percentile"));
}

TEST_F(ServingPages, AResultHasATimelineOfItsRequestsWhoseErrorsStayText) {
  add_load(1, 1, 0.2, [](Result& result) { result.requests[3].error = "<script>x</script>"; });
  const std::string timeline =
      under("Requests", page("/results/" + select_results(database, "").at(0).id.text));
  EXPECT_EQ(between(timeline, "<g>", "</g>").size(), 100);
  EXPECT_THAT(timeline, AllOf(HasSubstr("Due at 4 s: &lt;script&gt;"), Not(HasSubstr("<script>"))));
}

TEST_F(ServingPages, AnOpenLoopIsComparedByItsLatenciesAndNoShortReplyWins) {
  add_load(1, 1, 0.1);
  add_load(2, 1, 0.2);
  add_load(3, 1, 0.05, [](Result& result) { result.flags.insert(Flag::stopped_early); });
  const auto verdicts = [&](const char* candidate) {
    const Comparison comparison = compare_results(database, {"server.parallel = 1", candidate});
    EXPECT_THAT(mapped(comparison.rows, &Comparison::Row::metric),
                ElementsAre("e2el", "output_throughput", "ttft", "tpot"));
    return comparison.verdicts(0.02);
  };
  EXPECT_THAT(verdicts("server.parallel = 2"),
              ElementsAre(Verdict::slower, Verdict::same, Verdict::slower, Verdict::same));
  EXPECT_THAT(verdicts("server.parallel = 3"), Not(testing::Contains(Verdict::faster)));
}

}  // namespace nightbench
