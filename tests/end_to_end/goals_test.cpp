#include <csignal>

#include "tests/end_to_end/own_benchmarks.h"
#include "tests/fleet/fleet.h"

namespace nightbench {
namespace {

constexpr const char* kTinyPrecisions =
    "params: {model: random:tiny, prompt_len: 4, new_tokens: 4, warmup: 0, repeats: 1}\nmatrix: {precision: "
    "[fp32, int8, int4]}\nreruns: 0\ntrials: 1\n";

}  // namespace

using Goals = OwnBenchmarks;

TEST_F(Goals, QualityIsScoredOnceAndShownBesideSpeedWithItsFrontierAndItsPrice) {
  const Ended ended = run(kTinyPrecisions, {"--price", "3.6", "--slots", "2"});
  EXPECT_EQ(ended.code, 0) << ended.err;
  EXPECT_THAT(ended.err,
              AllOf(HasSubstr("3 ok"), HasSubstr("Quality is against random:tiny, at 2048 positions")));
  const Json kl = json({"query", "--metric", "quality.kl"});
  EXPECT_EQ(kl.at(0).at("median"), 0);
  EXPECT_GT(kl.at(1).at("low"), 0);
  EXPECT_GT(kl.at(2).at("low"), kl.at(1).at("high"));
  EXPECT_EQ(json({"query", "quality.kl = 0 and quality.top1 = 1", "--results"}).size(), 1U);
  EXPECT_EQ(json({"query", "--pareto", "quality.top1", "quality.kl"}).at(0).at("params").at("precision"),
            "fp32");
  // Each of the two slots costs half.
  EXPECT_THAT(
      rows("SELECT DISTINCT round(a.median * b.median) FROM metrics a JOIN metrics b USING (result_id) "
           "WHERE a.metric = 'generate.throughput' AND b.metric = 'cost.per_million_tokens'"),
      ElementsAre("500"));
  run(kTinyPrecisions);
  EXPECT_THAT(rows("SELECT purpose, count(*), count(DISTINCT json_extract(score, '$.scored_by')) FROM "
                   "scorings GROUP BY 1"),
              ElementsAre("reference|1|1", "score|6|3"));
  EXPECT_EQ(nightbench({"verify"}).code, 0);
}

TEST_F(Goals, APolicyHasACostInQualityToo) {
  std::filesystem::create_directory(path("m"));
  write(
      "m/config.json",
      R"({"model_type": "llama", "vocab_size": 64, "hidden_size": 32, "intermediate_size": 32, "num_hidden_layers": 1,
      "num_attention_heads": 2, "refinement": {"expert_size": 32, "shared_size": 32}})");
  run("params: {model: random:m, new_tokens: 2, warmup: 0, budget: 2}\nmatrix: {policy: [budget0, "
      "controller]}\ntrials: 1");
  EXPECT_THAT(rows("SELECT median > 0 FROM metrics WHERE metric = 'quality.kl' ORDER BY 1"),
              ElementsAre("0", "1"));
}

TEST_F(Goals, ARunEndsWithItsAnswerWhoseCommandWorksOutsideNightbench) {
  write_program("bench", "test $1 != 4 || exit 1\n" + reporting("$((10 - $1))"));
  const Ended ended = run(sweep_of(R"(command: [./bench, "{x}"], env: {NOTE: a b})",
                                   "matrix: {x: [1, 2, 3, 4]}\ngoal: {minimize: time}\nsearch: 20"));
  EXPECT_EQ(ended.code, 0) << ended.err;
  EXPECT_THAT(ended.err, testing::EndsWith("  To run it yourself:\n    NOTE='a b' ./bench 3\n"));
  const Json row = json({"answer"}).at(0);
  EXPECT_EQ(row.at("params").at("x"), 3);
  EXPECT_EQ(row.at("confirmed"), true);
  for (const char* key : {"median", "low", "high"}) EXPECT_EQ(row.at(key), 0.007);
  run(sweep_of(R"(command: [./bench, "1"])", "goal: {minimize: time, such_that: time < 1ms}"));
  const Ended unmet = nightbench({"answer"});
  EXPECT_EQ(unmet.code, 1);
  EXPECT_THAT(unmet.out, HasSubstr("No point meets the limits"));
  run(sweep_of(R"(command: [./bench, "1"])"));
  EXPECT_THAT(nightbench({"answer"}).err, HasSubstr("has no goal and no gate"));
}

TEST_F(Goals, AKilledSearchResumesWithoutRepeatingOrLosingAJob) {
  write_program("bench", "echo >> ran\n" + reporting("$((100 + ($1 - 30) * ($1 - 30) + $2))"));
  write("s.yaml",
        sweep_of(
            R"(command: [./bench, "{x}", "{y}"])",
            "matrix: {x: {from: 1, to: 1000}, y: {from: 1, to: 1000}}\ngoal: {minimize: time}\nsearch: 40"));
  for (const size_t runs : {5U, 17U, 30U}) {
    const auto running = start({"run", "s.yaml"});
    ASSERT_TRUE(eventually([&] { return read("ran").size() >= runs; }));
    running->signal(SIGKILL);
  }
  EXPECT_THAT(run_file("s.yaml").err, HasSubstr("Resuming"));
  EXPECT_LE(read("ran").size(), 43U);  // a job that was killed while it ran has to run again
  const char* order =
      "SELECT point_id, trial FROM results WHERE sweep_id = (SELECT sweep_id FROM sweeps ORDER BY number "
      "DESC LIMIT 1) ORDER BY finished_at";
  const std::vector<std::string> resumed = rows(order);
  EXPECT_EQ(resumed.size(), 40U);
  run_file("s.yaml");
  EXPECT_EQ(rows(order), resumed);
}

TEST_F(Goals, AGateDecidesInTheSweepAndThePlanSaysWhatItCanFind) {
  write_program("bench", "echo >> ran\n" + reporting("$(($1 + $(wc -l < ran) % 3))"));
  write("s.yaml", sweep_of(R"(command: [./bench, "{x}"])", "matrix: {x: [100, 120]}\npair_on: x\ngate: 5%"));
  EXPECT_THAT(nightbench({"plan", "s.yaml"}).out,
              AllOf(HasSubstr("6 to 40 trials"), HasSubstr("No earlier result")));
  const Ended failed = nightbench({"run", "s.yaml", "--on-finish", "cat > told"});
  EXPECT_THAT(read_file(path("told"), 4096),
              AllOf(HasSubstr(R"("succeeded":false)"), HasSubstr("The gate fails")));
  EXPECT_EQ(failed.code, 1);
  EXPECT_THAT(failed.err, testing::EndsWith("The gate fails: slower by more than 5% in 1 of 1 row.\n"));
  EXPECT_THAT(nightbench({"plan", "s.yaml"}).out,
              AllOf(HasSubstr("In 16 earlier results, time varied by 0."),
                    testing::ContainsRegex("find a slowdown of [56]\\.")));
  EXPECT_EQ(nightbench({"run", "s.yaml", "--set", "gate=25%"}).code, 0);
}

TEST_F(Fleet, AReferenceReachesAnAgentAndALoginGetsTheAnswerAndTheGatesExitCode) {
  const auto agent = join_agent("a", token);
  const auto remote = [&](const std::vector<std::string>& arguments) {
    return Program(path(""), arguments, {"XDG_DATA_HOME=" + path("laptop").native(), "USER=tester"}).wait();
  };
  ASSERT_EQ(remote({"login", invite("1", "submit")}).code, 0);
  write("s.yaml", std::string(kTinyPrecisions) + "goal: {minimize: quality.kl}");
  const Ended ended = remote({"submit", "s.yaml", "--wait"});
  EXPECT_EQ(ended.code, 0) << ended.err;
  EXPECT_THAT(ended.err,
              AllOf(HasSubstr(": precision=fp32\n"), HasSubstr("quality.kl 0, from 6 fresh trials")));
  write("s.yaml",
        "params: {engine: command, command: [sleep, '{x}']}\nmatrix: {x: [0, 0.2]}\npair_on: x\ngate: "
        "5%\nreruns: 0");
  EXPECT_EQ(remote({"submit", "s.yaml", "--wait"}).code, 1);
  EXPECT_THAT(remote({"answer"}).out, HasSubstr("The gate fails"));
}

}  // namespace nightbench
