#include "base/digest.h"
#include "machine/processes/process.h"
#include "tests/support/program.h"

namespace nightbench {

class OwnCode : public EndToEnd {
 protected:
  void write_program(const std::string& name, const std::string& text) const {
    write(name, text);
    std::filesystem::permissions(path(name), std::filesystem::perms::owner_all);
  }
  std::vector<std::string> samples_of(const std::string& metric) const {
    return rows("SELECT value FROM samples WHERE NOT warmup AND metric = '" + metric + "' ORDER BY position");
  }
  std::vector<std::string> errors() const { return rows("SELECT status, error FROM results ORDER BY 1, 2"); }
};

TEST_F(OwnCode, TheManualsEngineRunsAsItIsPrinted) {
  if (!can_run("python3")) GTEST_SKIP() << "there is no python3";
  const std::string page = read_file("docs/own-engine.md", 1 << 20);
  const auto block = [&](const std::string& language) {
    const size_t start = page.find('\n', page.find("```" + language)) + 1;
    return page.substr(start, page.find("```", start) - start);
  };
  write("engine.py", block("python"));
  const Ended ended = run(block("yaml"), {"--set", "trials=2", "--set", "reruns=0"});
  ASSERT_EQ(ended.code, 0) << ended.err;
  EXPECT_THAT(rows("SELECT count(*), min(n), count(DISTINCT output_sha256) FROM metrics JOIN results USING "
                   "(result_id) WHERE metric = 'decode.throughput'"),
              ElementsAre("4|3|2"));
}

// A reader that finds no other's lock deletes the log as it closes.
TEST_F(OwnCode, ACommandThatNamesTheDatabaseLeavesItsLocksAlone) {
  if (!can_run("python3")) GTEST_SKIP() << "there is no python3";
  write("peek.py", R"(import os, sqlite3, sys
reader = sqlite3.connect(sys.argv[1])
reader.execute("SELECT count(*) FROM results").fetchall()
reader.close()
sys.exit(not os.path.exists(sys.argv[1] + "-wal"))
)");
  const Ended ended =
      run("params: {engine: command, command: [python3, peek.py, r.db]}\ntrials: 3\nreruns: 0");
  EXPECT_THAT(rows("SELECT status, count(*) FROM results GROUP BY 1"), ElementsAre("ok|3")) << ended.err;
}

TEST_F(OwnCode, AValueReachesACommandAndItsEnvironmentUnchanged) {
  const std::string awkward = R"(--x="a b" 'c' $(touch made) `touch made` {x} ; \n*)";
  write("in/keep", "");
  const Ended ended = run(fmt::format(
      R"(params: {{engine: command, command: [sh, -c, 'printf "%s|" $# "$@" "$V" > got', sh, "{{x}}"], x: {0}, env: {{V: {0}}}}}
workdir: in
trials: 1)",
      to_json_text(awkward)));
  ASSERT_EQ(ended.code, 0) << ended.err;
  EXPECT_EQ(read("in/got"), fmt::format("1|{0}|{0}|", awkward));
  EXPECT_FALSE(std::filesystem::exists(path("in/made")));
}

TEST_F(OwnCode, AnEnvironmentVariableIsAnAxis) {
  write("s.yaml", "params: {engine: command, command: ['true'], env: {OMP_NUM_THREADS: 2}}");
  EXPECT_THAT(nightbench({"plan", "s.yaml"}).err, testing::Not(HasSubstr("warning")));
  ASSERT_EQ(
      run("params: {engine: command, command: [sh, -c, 'touch got$N']}\nmatrix: {env.N: [1, 2]}\ntrials: 1")
          .code,
      0);
  EXPECT_TRUE(std::filesystem::exists(path("got1")) && std::filesystem::exists(path("got2")));
  EXPECT_EQ(json({"query", "env.N=2"}).at(0).at("params").at("env.N"), 2);
}

TEST_F(OwnCode, AScriptsOwnFormatIsReadFromItsOutputOrItsFileButNeverFromAnOldOne) {
  write("out.json", R"({"avg_latency": 2, "latencies": [1, 3]})");
  ASSERT_EQ(
      run("params: {engine: command, command: [sh, -c, 'echo starting; cat out.json']}\ntrials: 1").code, 0);
  EXPECT_THAT(samples_of("generate.latency"), ElementsAre("1", "3"));

  write("g.json",
        R"({"context": {}, "benchmarks": [{"name": "copy/64", "real_time": 5, "time_unit": "s"}]})");
  ASSERT_EQ(
      run("params: {engine: command, command: [cp, g.json, out.json]}\nresults: out.json\ntrials: 1").code,
      0);
  EXPECT_THAT(samples_of("copy_64.real_time"), ElementsAre("5"));

  EXPECT_THAT(run("params: {engine: command, command: ['true']}\nresults: out.json\ntrials: 1").err,
              HasSubstr("it did not write"));
  EXPECT_THAT(
      run("params: {engine: command, command: [cp, s.yaml, out.json]}\nresults: out.json\ntrials: 1").err,
      HasSubstr("failed: out.json"));
}

TEST_F(OwnCode, ShippedFilesAreThoseOfTheSubmissionAndTellSeriesApart) {
  const std::string sweep = "params: {engine: command, command: [tools/go]}\nfiles: [tools]\ntrials: 2";
  write_program("tools/go", "#!/bin/sh\ntest ! -e s.yaml && test ! -e left && touch left\n");
  ASSERT_EQ(run(sweep).code, 0);
  write_program("tools/go", "#!/bin/sh\n");
  ASSERT_EQ(run(sweep).code, 0);
  EXPECT_THAT(rows("SELECT count(DISTINCT series_id) FROM results"), ElementsAre("2"));
  for (const char* name : {"../s.yaml", "absent"})
    EXPECT_EQ(run(sweep.substr(0, sweep.find("tools]")) + name + "]").code, 2) << name;
}

TEST_F(OwnCode, APythonWithoutTorchIsUnsupportedAndNamed) {
  if (!can_run("python3")) GTEST_SKIP() << "there is no python3";
  write_program("bare", "#!/bin/sh\nexec python3 -S \"$@\"\n");
  run("params: {engine: pytorch, model: 'random:tiny'}\ntrials: 1", {"--python", "./bare"});
  EXPECT_THAT(errors(), ElementsAre(AllOf(HasSubstr("unsupported|"), HasSubstr("cannot import torch"))));
}

}  // namespace nightbench
