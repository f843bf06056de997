#include <csignal>

#include "tests/end_to_end/own_benchmarks.h"

namespace nightbench {

// A figure is given only where it was measured.
class TrueAnswers : public OwnBenchmarks {
 protected:
  static std::string served(int completed, double p99) {
    return Json{{"num_prompts", 40},
                {"duration", 10.0},
                {"completed", completed},
                {"failed", 40 - completed},
                {"output_throughput", completed},
                {"median_ttft_ms", completed},
                {"p99_ttft_ms", p99}}
        .dump();
  }
  Ended run_events(const std::string& params, const std::string& events) const {
    write("events", events);
    return run(sweep_of(params + "command: [sh, -c, 'cat events >> $NIGHTBENCH_EVENTS']", "trials: 1"));
  }
  std::string last_outcome() const {
    const Json record = json({"show", "last"}).at(0);
    return record.at("status").get<std::string>() +
           (record.at("error").is_null() ? "" : ": " + record.at("error").get<std::string>());
  }
  Ended gate() const { return nightbench({"compare", "v=a", "v=b", "--fail-if-slower", "10%"}); }

  const std::string two_versions =
      sweep_of("command: [cp, '{v}.json', out.json]", "matrix: {v: [a, b]}\nresults: out.json\npair_on: v");
};

TEST_F(TrueAnswers, AConditionOnAMetricJudgesWholePoints) {
  write("bench.sh", "echo >> $1; n=$(wc -l < $1)\n" + reporting("$(($1 + (n > 2 ? 6 : 0)))"));
  run(sweep_of("command: [sh, bench.sh, '{x}']", "matrix: {x: [5, 15]}"), {"--set", "trials=6"});
  EXPECT_THAT(figures("time < 18ms"), ElementsAre("11x6"));
  EXPECT_THAT(figures("time > 18ms or x = 7"), ElementsAre("21x6"));
  EXPECT_EQ(json({"query", "time < 18ms", "--results"}).size(), 8);
  EXPECT_EQ(std::ranges::count(nightbench({"export", "time < 18ms", "--as", "jsonl"}).out, '\n'), 6);
}

TEST_F(TrueAnswers, AServingRunWhoseRequestsFailedIsFailedAndFiresTheGate) {
  write("a.json", served(40, 100));
  write("b.json", served(1, 5));
  EXPECT_THAT(run(two_versions).err, Not(HasSubstr("v=b:")));
  EXPECT_THAT(rows("SELECT DISTINCT status, error FROM results ORDER BY 1"),
              ElementsAre("failed|out.json says: 39 of 40 requests failed", "ok|NULL"));
  EXPECT_EQ(gate().code, 1);
}

TEST_F(TrueAnswers, TheGateHoldsEveryLatencyAndThroughputOfAServingRun) {
  write("a.json", served(40, 100));
  write("b.json", served(40, 300));
  run(two_versions);
  const Ended ended = gate();
  EXPECT_EQ(ended.code, 1) << ended.err;
  EXPECT_THAT(ended.out, AllOf(testing::ContainsRegex("ttft.p99.*fails the gate"),
                               HasSubstr("output_throughput"), Not(HasSubstr("duration"))));
}

TEST_F(TrueAnswers, JobsThatShareAResultsFileEachGetTheirOwnFigure) {
  for (const std::string file : {"out.json", "{job_id}.json"}) {
    write("bench.sh", R"(echo "{\"avg_latency\": $1}" > $2; sleep 0.1)");
    run(sweep_of(fmt::format("command: [sh, bench.sh, '{{x}}', '{}']", file),
                 fmt::format("matrix: {{x: [1, 2, 3]}}\ntrials: 3\nresults: '{}'", file)),
        {"--slots", "2"});
  }
  EXPECT_THAT(rows("SELECT count(*) FROM results JOIN metrics USING (result_id) WHERE metric = "
                   "'generate.latency' AND mean = json_extract(params, '$.x')"),
              ElementsAre("18"));
}

TEST_F(TrueAnswers, TimesThatOutlastTheirProcessAreFailed) {
  run_events("", R"({"event": "generation", "token_times": [20, 50, 80]})");
  EXPECT_THAT(last_outcome(),
              HasSubstr("failed: events line 1: token_times ends at 80 s, but the process ran for only"));
  run_events("", R"({"event": "samples", "metric": "generate.latency", "unit": "s", "values": [80]})");
  EXPECT_THAT(last_outcome(), HasSubstr("generate.latency is 80 s, but"));
}

TEST_F(TrueAnswers, AJobThatWasStoppedIsRunAgain) {
  write("bench.sh",
        "[ -e pid ] && exit; sh -c 'echo $$ > pid; kill -STOP $$' & sleep 1.5; kill -CONT $(cat pid); wait");
  run("params: {engine: command, command: [sh, bench.sh]}\ntrials: 1");
  EXPECT_THAT(outcomes(), ElementsAre("ok|NULL"));
  EXPECT_THAT(rows("SELECT status, reason FROM discarded"),
              ElementsAre(HasSubstr("failed|it was stopped for about")));
  std::filesystem::remove(path("pid"));
  run(sweep_of("command: [sh, bench.sh]", "trials: 1"));
  EXPECT_THAT(last_outcome(), HasSubstr("failed: it was stopped"));
}

TEST_F(TrueAnswers, ACommandHasOnlyTheParametersThatWereStatedOrReported) {
  const auto rates = [&] {
    std::vector<std::string> names;
    const Json record = json({"show", "last"}).at(0);
    for (const auto& metric : record.at("metrics").items()) {
      if (metric.key().ends_with("throughput"))
        names.push_back(
            fmt::format("{} {:.0f}", metric.key(), metric.value().at("values").at(0).get<double>()));
    }
    return names;
  };
  run_events("", R"({"event": "generation", "token_times": [0.1, 0.2, 0.3]})");
  EXPECT_THAT(rows("SELECT precision, group_concat(key) FROM results, json_each(params)"),
              ElementsAre("NULL|command,device,engine"));
  EXPECT_THAT(rates(), testing::IsEmpty());
  run_events("batch: 2, ", R"({"event": "generation", "token_times": [0.1, 0.2, 0.3]})");
  EXPECT_THAT(rates(), ElementsAre("decode.throughput 20", "generate.throughput 20"));
  run_events("", R"({"event": "generation", "token_times": [0.1], "batch": 4, "prompt_len": 50})"
                 "\n"
                 R"({"event": "types", "weights": "bf16"})");
  EXPECT_THAT(rates(), ElementsAre("generate.throughput 40", "prefill.throughput 2000"));
  EXPECT_EQ(json({"query", "precision=bf16 and batch=4", "--results"}).size(), 1);
}

TEST_F(TrueAnswers, AnOutputThatContradictsItsSweepIsFailed) {
  run_events("precision: fp32, ", R"({"event": "types", "weights": "bf16"})");
  EXPECT_THAT(last_outcome(), HasSubstr("its output says that precision is bf16, but its sweep says fp32"));
  run_events("new_tokens: 32, ", R"({"event": "generation", "token_times": [0.1, 0.2]})");
  EXPECT_THAT(last_outcome(), HasSubstr("new_tokens is 2, but its sweep says 32"));
  run_events("prompt_len: 128, ", R"({"n_prompt": 512, "n_gen": 0, "avg_ts": 100})");
  EXPECT_THAT(last_outcome(), HasSubstr("prompt_len is 512, but its sweep says 128"));
}

TEST_F(TrueAnswers, AMetricIsBetterTheWayThatItsEngineDeclares) {
  write(
      "bench.sh",
      R"(echo "{\"event\": \"samples\", \"metric\": \"$2\", \"unit\": \"\", \"values\": [$1]$3}" >> $NIGHTBENCH_EVENTS)");
  run(sweep_of(R"(command: [sh, bench.sh, '{x}', errors_caught, ', "better": "higher"'])",
               "matrix: {x: [1, 2]}"));
  EXPECT_EQ(json({"compare", "x=1", "x=2"}).at(0).at("verdict"), "faster");
  run(sweep_of("command: [sh, bench.sh, '{x}', latency_score]", "matrix: {x: [3, 4]}"));
  EXPECT_THAT(nightbench({"compare", "x=3", "x=4", "--metric", "latency_score"}).err,
              HasSubstr("it is not known whether more latency_score is better"));
}

TEST_F(TrueAnswers, AnEngineThatReportsOnlyDecodeHasItOnce) {
  run_events("",
             R"({"event": "samples", "metric": "decode.throughput", "unit": "tokens/s", "values": [50]})");
  EXPECT_EQ(json({"query"}).size(), 1);
}

TEST_F(TrueAnswers, ResultsInALogAreReadThroughItsProgressLinesOrAreAnError) {
  const std::string log =
      "tool: test 1/2: starting\n[\n  {\n\"n_prompt\": 100, \"n_gen\": 0, \"avg_ts\": 1000\n  }tool: test "
      "2/2: starting\n,\n"
      "  {\n\"n_prompt\": 0, \"n_gen\": 10, \"avg_ts\": 50\n  }\n]\n";
  write("log", log);
  run(sweep_of("command: [cat, log]", "trials: 1"));
  EXPECT_THAT(rows("SELECT metric, mean FROM metrics WHERE metric LIKE '%throughput' ORDER BY 1"),
              ElementsAre("decode.throughput|50", "prefill.throughput|1000"));
  write("log", log.substr(0, log.size() - 9));
  run(sweep_of("command: [cat, log]", "trials: 1"));
  EXPECT_THAT(last_outcome(), AllOf(HasSubstr("failed: its output"), HasSubstr("cut off")));
  write("log", std::string(300'000, '.') + "\n" + log);
  run(sweep_of("command: [cat, log]", "trials: 1"));
  EXPECT_THAT(last_outcome(), HasSubstr("too long to keep whole"));
}

}  // namespace nightbench
