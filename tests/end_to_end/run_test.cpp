#include <csignal>

#include "base/build_info.h"
#include "base/digest.h"
#include "engine/model/presets.h"
#include "tests/support/fixtures.h"
#include "tests/support/program.h"
#include "tests/support/random_model.h"

namespace nightbench {

class RunCommand : public EndToEnd {
 protected:
  // Each job notes that it started. The third then waits for as long as the file `hold` exists.
  std::unique_ptr<Program> start_and_reach_third_job() {
    write("s.yaml", R"(
params:
  engine: command
  command: [sh, -c, 'echo $$ > pid; echo {x} >> ran; while [ -e hold ] && [ $(wc -l < ran) -eq 3 ]; do sleep 0.05; done']
matrix: {x: {from: 1, to: 5}}
trials: 1)");
    write("hold", "");
    auto program = start({"run", "s.yaml"});
    EXPECT_TRUE(eventually([&] { return read("ran").size() == 6; }));
    return program;
  }
};

TEST_F(RunCommand, StoresTheNativeEnginesResultsWithTheirProvenance) {
  write_model(path("sub/model"), check_config(Architecture::llama));
  write("sub/s.yaml",
        "params: {model: model, prompt_len: 4, new_tokens: 3, warmup: 1}\nmatrix: {precision: [fp32, bf16]}");
  const Ended ended = nightbench({"run", "sub/s.yaml"});
  ASSERT_EQ(ended.code, 0) << ended.err;
  EXPECT_THAT(ended.out, testing::ContainsRegex("bf16 .* \\[.*, .*\\] +6"));
  EXPECT_THAT(rows("SELECT precision, device, status, count(*), count(DISTINCT series_id), count(DISTINCT "
                   "output_sha256) FROM results GROUP BY 1"),
              ElementsAre("bf16|cpu|ok|6|1|1", "fp32|cpu|ok|6|1|1"));
  EXPECT_THAT(rows("SELECT DISTINCT checkpoint_sha256, coalesce(code_commit, ''), json_extract(hardware, "
                   "'$.cores') = json_extract(params, '$.threads') FROM results"),
              ElementsAre(sha256(read("sub/model/model.safetensors")) + "|" + build_info::commit + "|1"));
  const Json shown = json({"show", "last"}).at(0);
  EXPECT_EQ(shown.at("record_sha256"), sha256(nightbench({"show", "last", "--record"}).out));
  EXPECT_EQ(shown.at("checkpoint").at("config_sha256"), sha256(read("sub/model/config.json")));
  EXPECT_EQ(shown.at("code").at("compiler"), build_info::compiler);
  EXPECT_EQ(shown.at("output").at("fingerprint").size(), 64);
}

TEST_F(RunCommand, AJobTooLargeForMemoryIsOneResultAmongTheOthers) {
  const Ended ended =
      run("params: {model: 'random:tiny', warmup: 0, repeats: 1, prompt_len: 256, new_tokens: 2}\nmatrix: "
          "{batch: [1, 1000000, 2]}\ntrials: 1");
  EXPECT_EQ(ended.code, 0) << ended.err;
  EXPECT_THAT(ended.err, HasSubstr("oom: the job needs"));
  EXPECT_THAT(rows("SELECT json_extract(params, '$.batch'), status FROM results ORDER BY 1"),
              ElementsAre("1|ok", "2|ok", "1000000|oom"));
}

TEST_F(RunCommand, GoesOnPastJobsThatHangOrFailAndKeepsTheirLogs) {
  const Ended ended =
      run("params: {engine: command, command: [sh, -c, 'echo log of $0; {do}', '{name}']}\ntrials: "
          "1\ntimeout: 2s\n"
          "zip: [{name: [hang, fail, fine], do: [sleep 600, exit 7, 'true']}]");
  EXPECT_EQ(ended.code, 1) << ended.err;
  EXPECT_THAT(rows("SELECT status FROM results ORDER BY 1"), ElementsAre("failed", "ok", "timeout"));
  EXPECT_EQ(nightbench({"logs", rows("SELECT result_id FROM results WHERE status = 'timeout'").at(0)}).out,
            "log of hang\n");
  EXPECT_THAT(nightbench({"logs", "--failed"}).out,
              AllOf(HasSubstr("\nlog of fail\n"), Not(HasSubstr("\nlog of fine\n"))));
}

TEST_F(RunCommand, TurnsACommandsEventsIntoMetrics) {
  write(
      "events",
      R"({"event": "generation", "token_times": [0.5, 0.6, 0.7, 0.8, 0.9, 1.0, 1.1, 1.2, 1.3, 1.4, 1.5], "warmup": false})");
  ASSERT_EQ(
      run("params: {engine: command, command: [sh, -c, 'sleep 0.6; cp events $NIGHTBENCH_EVENTS'], batch: 2, "
          "prompt_len: 100}")
          .code,
      0);
  const Json figures = json({"query", "sweep=last"});
  ASSERT_EQ(figures.size(), 2);
  EXPECT_EQ(figures[0].at("metric"), "prefill.throughput");
  EXPECT_EQ(figures[0].at("median"), 400);
  EXPECT_EQ(figures[1].at("low"), 20);
  EXPECT_EQ(figures[1].at("trials"), 6);
  EXPECT_EQ(json({"query", "--results", "trial = 1"}).at(0).at("metrics").at("decode.throughput"), 20);
  EXPECT_EQ(
      json({"sql", "SELECT count(*) AS n FROM samples WHERE metric = 'per_token.latency'"}).at(0).at("n"),
      60);
}

TEST_F(RunCommand, NothingFallsBackInSilence) {
  write_model(path("cut"), check_config(Architecture::gpt2));
  std::filesystem::resize_file(path("cut/model.safetensors"), 20000);
  const Ended ended =
      run("params: {model: 'random:tiny'}\ntrials: 1\nzip: [[{device: cuda}, {engine: llama.cpp, batch: 2}, "
          "{policy: "
          "controller, budget: 2}, {model: cut}]]");
  EXPECT_EQ(ended.code, 1);
  EXPECT_THAT(ended.err, HasSubstr("warning: the native engine will refuse cut"));
  EXPECT_THAT(
      rows("SELECT status, error FROM results ORDER BY 1, 2"),
      ElementsAre(AllOf(HasSubstr("failed|"), HasSubstr("cut/model.safetensors: tensor transformer.h.0")),
                  "skipped|no machine has a cuda device",
                  HasSubstr("unsupported|llama.cpp needs a GGUF file"),
                  HasSubstr("unsupported|the model has no refinement")));
}

#ifdef __linux__
TEST_F(RunCommand, ASweepRunsInItsOwnFolderAlsoUnderDevAndARedirectedOneInTheCurrentFolder) {
  const std::string sweep = "params: {engine: command, command: [sh, -c, 'echo >> ran']}\ntrials: 1";
  const ScratchFolder in_memory("/dev/shm");
  write_file(in_memory.path() / "s.yaml", sweep);
  EXPECT_EQ(nightbench({"run", in_memory.path() / "s.yaml"}).code, 0);
  EXPECT_EQ(try_read_file(in_memory.path() / "ran"), "\n");
  write("stdin", sweep);
  for (const char* name : {"/dev/stdin", "/dev/fd/0", "/proc/self/fd/0"})
    EXPECT_EQ(nightbench({"run", name}).code, 0);
  EXPECT_EQ(read("ran"), "\n\n\n");
}
#endif

TEST_F(RunCommand, StopsCleanlyOnCtrlCAndResumes) {
  const auto first = start_and_reach_third_job();
  EXPECT_THAT(nightbench({"run", "s.yaml"}).err, HasSubstr("being run by another"));
  first->signal(SIGINT);
  const Ended stopped = first->wait();
  EXPECT_EQ(stopped.code, 130);
  EXPECT_THAT(stopped.err, HasSubstr("2 of 5 jobs done"));
  EXPECT_FALSE(process_exists(read("pid")));
  EXPECT_EQ(json({"status"}).at(0).at("state"), "interrupted");

  const Ended resumed = nightbench({"run", "s.yaml"});
  EXPECT_EQ(resumed.code, 0);
  EXPECT_THAT(resumed.err, HasSubstr("Resuming the unfinished sweep"));
  EXPECT_EQ(read("ran").size(), 2 * 6);
  EXPECT_THAT(rows("SELECT count(DISTINCT sweep_id), count(DISTINCT point_id), count(*) FROM results WHERE "
                   "status = 'ok'"),
              ElementsAre("1|5|5"));

  EXPECT_THAT(nightbench({"run", "s.yaml"}).err, Not(HasSubstr("Resuming")));
  EXPECT_THAT(rows("SELECT count(DISTINCT sweep_id), count(DISTINCT point_id), count(*) FROM results"),
              ElementsAre("2|5|10"));
}

TEST_F(RunCommand, ResumesAfterBeingKilledAndLeavesNoProcess) {
  const auto first = start_and_reach_third_job();
  first->signal(SIGKILL);
  first->wait();
  EXPECT_TRUE(eventually([&] { return !process_exists(read("pid")); }));
  EXPECT_THAT(nightbench({"run", "s.yaml", "--set", "trials=1", "--set", "name=other"}).err,
              Not(HasSubstr("Resuming")));
  EXPECT_THAT(nightbench({"run", "s.yaml"}).err, HasSubstr("2 of 5 jobs are done"));
  EXPECT_THAT(rows("SELECT sweep_name, count(*) FROM results WHERE status = 'ok' GROUP BY 1"),
              ElementsAre("other|5", "s|5"));
}

TEST_F(RunCommand, ASecondRunUsesTheFirstsCoordinatorAndOutlivesIt) {
  const auto first = start_and_reach_third_job();
  write("other.yaml", command_sweep(2));
  const auto second = start({"run", "other.yaml"});
  ASSERT_TRUE(eventually([&] { return second->err().find("Sweep ") != std::string::npos; }));
  first->signal(SIGTERM);
  EXPECT_EQ(first->wait().code, 130);
  EXPECT_EQ(second->wait().code, 0) << second->err();
  EXPECT_THAT(rows("SELECT sweep_name, count(*) FROM results GROUP BY 1"), ElementsAre("other|12", "s|2"));
}

TEST_F(RunCommand, WorksWhereThePathIsTooLongForASocket) {
  write("s.yaml", command_sweep(1, "trials: 1"));
  EXPECT_EQ(Program(path(""), {"--db", std::string(120, 'd') + "/r.db", "run", "s.yaml"}).wait().code, 0);
}

TEST_F(RunCommand, DoesNotResumeWithOtherCode) {
  write("job.sh", "echo > started; sleep 600");
  write("s.yaml", "params: {engine: command, command: [sh, job.sh]}");
  const auto first = start({"run", "s.yaml"});
  ASSERT_TRUE(eventually([&] { return !read("started").empty(); }));
  first->signal(SIGINT);
  first->wait();
  write("job.sh", "true");
  EXPECT_THAT(nightbench({"run", "s.yaml"}).err, HasSubstr("so this is a new one"));
}

TEST_F(RunCommand, AJobIsNotHeldUpWhileRunIsSuspended) {
  write("s.yaml",
        "params: {engine: command, command: [sh, -c, 'echo > started; until [ -e go ]; do sleep 0.01; done; "
        "seq 1 200000; echo > done']}\ntrials: 1");
  const auto program = start({"run", "s.yaml"});
  ASSERT_TRUE(eventually([&] { return !read("started").empty(); }));
  program->signal(SIGSTOP);
  write("go", "");
  EXPECT_TRUE(eventually([&] { return !read("done").empty(); }));
  program->signal(SIGCONT);
  EXPECT_EQ(program->wait().code, 0);
}

TEST_F(RunCommand, GivesItsDatabaseUpToAFleetsCoordinatorAndGoesOn) {
  const auto program = start_and_reach_third_job();
  const auto coordinator = start({"coordinator", "--listen", "tcp://127.0.0.1:0"});
  ASSERT_TRUE(eventually([&] { return coordinator->err().find("agents reach it") != std::string::npos; }));
  std::filesystem::remove(path("hold"));
  EXPECT_EQ(program->wait().code, 0);
  EXPECT_EQ(read("ran").size(), 2 * 5);
}

TEST_F(RunCommand, ShowsQuantizedSpeedWithItsErrorAndExportsIt) {
  const Ended ended =
      run("params: {model: 'random:tiny', prompt_len: 2, new_tokens: 3, warmup: 1, compile: true}\nmatrix: "
          "{precision: [fp32, int8]}\ntrials: 3");
  ASSERT_EQ(ended.code, 0) << ended.err;
  EXPECT_THAT(ended.out, HasSubstr("quality.logit_error"));

  const Ended steps = nightbench({"export", "precision = int8", "--as", "steps-json"});
  EXPECT_THAT(steps.err, AllOf(HasSubstr("median trial"), HasSubstr("quality.logit_error of up to")));
  EXPECT_THAT(nightbench({"query", "--metric", "decode.latency"}).out, HasSubstr("quality.logit_error"));
  std::vector<double> times = parse_json(steps.out).front().at("compile_3_steps").at("time");
  times.erase(times.begin());
  std::ranges::sort(times);
  EXPECT_EQ(Value(times.at(1)).spelled(),
            rows("SELECT median FROM metrics JOIN results USING (result_id) WHERE precision = 'int8' AND "
                 "metric = 'generate.latency' ORDER BY 1")
                .at(1));

  const std::vector<std::string> lines = split(trim(nightbench({"export", "--as", "jsonl"}).out), '\n');
  ASSERT_EQ(lines.size(), 6);
  for (const std::string& line : lines)
    EXPECT_EQ(parse_json(line).at("record_sha256"), sha256(canonical_json(parse_json(line).at("record"))));

  ASSERT_EQ(nightbench({"export", "--as", "csv", "-o", "out.csv"}).code, 0);
  EXPECT_EQ(nightbench({"export", "--as", "optimum-benchmark", "-o", "out.csv"}).code, 2);
  EXPECT_THAT(rows("SELECT count(*) + 1 FROM metrics"),
              ElementsAre(std::to_string(std::ranges::count(read("out.csv"), '\n'))));
}

TEST_F(RunCommand, ALargeSweepEndsWithItsFailuresAndNoTable) {
  const Ended ended =
      run("params: {engine: command, command: ['true']}\nmatrix: {x: {from: 1, to: 4001}}\ntrials: "
          "1\nrun_on: {tags: [nowhere]}");
  EXPECT_THAT(ended.err, AllOf(HasSubstr("(4001 results, such as "), HasSubstr("too many for a table")));
  EXPECT_EQ(ended.out, "");
}

}  // namespace nightbench
