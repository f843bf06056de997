#include "formats/pasted.h"
#include "tests/formats/imported.h"

namespace nightbench {
namespace {

// What a tool prints for one run, and the figure that the run must have.
struct PrintedRun {
  std::string text;
  std::string metric;
  double figure = 0;
};

PrintedRun random_printed_run(Random& random) {
  const double rate = static_cast<double>(1000 + random.below(900'000)) / 100;
  switch (random.below(5)) {
    case 0:
      return {fmt::format("| model | test | t/s |\n|---|---|---|\n| m | tg8 | {:.2f} ± 0.10 |\n", rate),
              "decode.throughput", rate};
    case 1:
      return {fmt::format("| PP | TG | B | T_TG s | S_PP t/s | S_TG t/s |\n|-|-|-|-|-|-|\n| 8 | 50 | 2 | "
                          "{:.3f} | 9.00 | {:.2f} |\n",
                          100 / rate, rate),
              "decode.throughput", rate};
    case 2:
      return {
          fmt::format(
              "| PP | TG | N_KV | S_PP t/s | S_TG t/s |\n|-|-|-|-|-|\n| 8 | 4 | 0 | 9.00 | {:.2f} |\n", rate),
          "decode.throughput", rate};
    case 3:
      return {fmt::format("Timing with prompt_tokens=8, generation_tokens=4, batch_size=1.\n"
                          "Trial 1:  generation_tps={0:.3f}, peak_memory=1.000\nAverages: "
                          "generation_tps={0:.3f}, peak_memory=1.000\n",
                          rate),
              "decode.throughput", rate};
    default:
      return {fmt::format("==== Serving Benchmark Result ====\n{}Benchmark duration (s):  2.00\n"
                          "Output token throughput (tok/s):   {:.2f}  \n==========\n",
                          random.below(2) == 0 ? "" : "Traffic request rate:  inf\n", rate),
              "output_throughput", rate};
  }
}

std::string random_chatter(Random& random) {
  static const std::vector<std::string> all = {"\n",
                                               "Here are my results, at 2 t/s | more later:\n",
                                               "```\n",
                                               "\n| card | watts |\n|---|---|\n| a | 20 |\n\n",
                                               "INFO 12:00:01 [worker.py:7] ready {\"port\": 1}\n",
                                               "$ ./bench -p 8,16 | tee log\n"};
  return all[random.below(all.size())];
}

std::string with_random_layer(std::string text, Random& random) {
  static const std::vector<std::string> breaks = {
      "\n", "\r\n", "\n> ", "\x1B[0m\n\x1B[1m", "\n2026-01-02T03:04:05.1234567Z ", "  \n    "};
  replace_all(text, "\n", breaks[random.below(breaks.size())]);
  return (random.below(3) == 0 ? "\uFEFF" : "") + text;
}

}  // namespace

TEST(PrintedResults, AnyRunsAmongAnyTextKeepTheirFiguresAndStayApart) {
  for (uint64_t seed = 0; seed < size_from("NIGHTBENCH_SEEDS", 300); ++seed) {
    Random random(seed);
    std::vector<PrintedRun> runs(1 + random.below(5));
    std::string text = "My results\n";
    for (PrintedRun& run : runs) text += random_chatter(random) + (run = random_printed_run(random)).text;
    text = with_random_layer(text + random_chatter(random), random);
    SCOPED_TRACE(fmt::format("seed {}\n{}", seed, text));
    const std::vector<Result> results = imported(text);
    ASSERT_EQ(distinct(results, &Result::series_id).size(), runs.size());
    for (size_t i = 0; i < runs.size(); ++i)
      ASSERT_EQ(trial_value(results.at(i), runs[i].metric), runs[i].figure);
  }
}

TEST(PrintedResults, ACutNeverChangesAFigure) {
  for (uint64_t seed = 0; seed < size_from("NIGHTBENCH_SEEDS", 300); ++seed) {
    Random random(seed);
    const PrintedRun whole = random_printed_run(random);
    const PrintedRun cut = random_printed_run(random);
    const std::string text = whole.text + "\n" +
                             repair_utf8(cut.text.substr(0, random.below(cut.text.size()))) +
                             (seed % 2 == 0 ? "" : "\n");
    SCOPED_TRACE(fmt::format("seed {}\n{}", seed, text));
    const std::vector<Result> results = imported(text);
    ASSERT_EQ(trial_value(results.at(0), whole.metric), whole.figure);
    ASSERT_LE(results.size(), 2);
    if (results.size() == 2) {
      ASSERT_EQ(trial_value(results[1], cut.metric).value_or(cut.figure), cut.figure);
    }
  }
}

TEST(PrintedResults, MlxTrialsAreSamples) {
  const Result result =
      imported(
          "Running warmup..\nTiming with prompt_tokens=64, generation_tokens=8, batch_size=2.\n"
          "Trial 1:  prompt_tps=300.000, generation_tps=20.000, peak_memory=0.250, total_time=1.500\n"
          "Trial 2:  prompt_tps=500.000, generation_tps=24.000, peak_memory=0.250, total_time=1.250\n"
          "Averages: prompt_tps=400.000, generation_tps=22.000, peak_memory=0.250\n")
          .at(0);
  EXPECT_THAT(result.metrics.at("decode.throughput").values, ElementsAre(20, 24));
  EXPECT_THAT(result.metrics.at("generate.latency").values, ElementsAre(1.5, 1.25));
  EXPECT_EQ(trial_value(result, "prefill.throughput"), 400);
  EXPECT_EQ(trial_value(result, "generate.max_allocated"), 250e6);
  EXPECT_THAT(describe(result.params), AllOf(HasSubstr("batch=2"), HasSubstr("new_tokens=8 prompt_len=64")));
}

}  // namespace nightbench
