#include <csignal>

#include "base/digest.h"
#include "tests/end_to_end/own_benchmarks.h"

namespace nightbench {

// Results share a figure if, and only if, they measured the same thing.
class SameThing : public OwnBenchmarks {
 protected:
  size_t histories() const {
    std::set<int> lines;
    for (const Json& step : json({"history"})) lines.insert(step.at("history").get<int>());
    return lines.size();
  }
  std::string sweep_number(int index) const {
    return "sweep=" + rows("SELECT sweep_id FROM sweeps ORDER BY number").at(static_cast<size_t>(index));
  }

  ScratchRepository repository{path("repo")};
};

TEST_F(SameThing, TwoFoldersWithOneCommandAreTwoRowsAndTheGateSeesEach) {
  for (const char* folder : {"attn", "mlp"})
    write(fmt::format("repo/{}/s.yaml", folder), sweep_of("command: [sh, bench.sh]", "trials: 6"));
  std::vector<std::string> commits;
  for (const char* mlp : {"38", "99"}) {
    commits.push_back(
        repository.commit({{"attn/bench.sh", reporting("311")}, {"mlp/bench.sh", reporting(mlp)}}));
    run_file("repo/attn/s.yaml");
    run_file("repo/mlp/s.yaml");
  }
  EXPECT_THAT(figures("commit=" + commits[0]), ElementsAre("311x6", "38x6"));
  EXPECT_THAT(figures("folder=mlp"), ElementsAre("38x6", "99x6"));
  const Ended gate =
      nightbench({"compare", "commit=" + commits[0], "commit=" + commits[1], "--fail-if-slower", "10%"});
  EXPECT_EQ(gate.code, 1);
  EXPECT_THAT(gate.out, AllOf(HasSubstr("2.605"), HasSubstr("mlp")));
  EXPECT_EQ(histories(), 2);
  EXPECT_THAT(nightbench({"status", "last", "--summary"}).out, HasSubstr("1 worse."));
}

TEST_F(SameThing, AnotherTerminalCloneOrUnrelatedVariableSplitsNothing) {
  repository.commit({{"s.yaml", sweep_of("command: [sh, bench.sh]")}, {"bench.sh", reporting("50")}});
  repository.git().run({"clone", "--quiet", ".", path("elsewhere")});
  run_file("repo/s.yaml", {"TERM=xterm", "COLUMNS=70"});
  run_file("elsewhere/s.yaml", {"TERM=dumb", "EDITOR=vi", "TORCH_HOME=/a", "VLLM_PORT=1", "CUDA_HOME=/b"});
  EXPECT_EQ(Program(path("repo"), {"run", "s.yaml", "--db", "../r.db"}).wait().code, 0);
  EXPECT_THAT(figures(), ElementsAre("50x12"));
}

TEST_F(SameThing, AFileThatEachTrialWritesSplitsNothing) {
  repository.commit({{"s.yaml", sweep_of("command: [sh, bench.sh, out.json]")},
                     {"out.json", ""},
                     {"bench.sh", "echo $$ > $1\n" + reporting("50")}});
  run_file("repo/s.yaml");
  run_file("repo/s.yaml");
  EXPECT_THAT(figures(), ElementsAre("50x8"));
}

TEST_F(SameThing, AnIgnoredProgramThatIsRebuiltIsAnotherRow) {
  repository.commit({{".gitignore", "build\n"},
                     {"direct.yaml", sweep_of("command: [build/bench]")},
                     {"wrapped.yaml", sweep_of("command: [sh, run.sh]")},
                     {"run.sh", "cd build && exec ./bench"}});
  for (const char* time : {"10", "30", "10"}) {
    write_program("repo/build/bench", reporting(time));
    run_file("repo/direct.yaml");
    run_file("repo/wrapped.yaml");
  }
  EXPECT_THAT(figures(), ElementsAre("10x8", "10x8", "30x4", "30x4"));
  EXPECT_THAT(nightbench({"query", "sweep=direct"}).out, HasSubstr("build/bench"));
}

TEST_F(SameThing, ALibraryOrAVariableKeepsRowsApartButNotHistoriesOrPartners) {
  repository.commit(
      {{"s.yaml", sweep_of("command: [sh, bench.sh]")},
       {"bench.sh",
        R"(echo "{\"event\": \"code\", \"libraries\": {\"torch\": \"$V\"}}" >> $NIGHTBENCH_EVENTS; )" +
            reporting("$T")}});
  run_file("repo/s.yaml", {"V=2.5", "T=10"});
  run_file("repo/s.yaml", {"V=2.6", "T=20"});
  run_file("repo/s.yaml", {"V=2.6", "T=40", "OMP_NUM_THREADS=1"});
  EXPECT_THAT(figures(), ElementsAre("10x4", "20x4", "40x4"));
  EXPECT_THAT(nightbench({"query"}).out,
              AllOf(HasSubstr("torch"), HasSubstr("OMP_NUM_THREADS"), HasSubstr("unset")));
  EXPECT_EQ(histories(), 1);
  EXPECT_THAT(json({"compare", sweep_number(0), sweep_number(1)}).at(0).at("warnings").dump(),
              HasSubstr("library torch 2.5 -> 2.6"));
  EXPECT_THAT(json({"compare", sweep_number(1), sweep_number(2)}).at(0).at("warnings").dump(),
              HasSubstr("OMP_NUM_THREADS unset -> 1"));
}

TEST_F(SameThing, AnInterruptedSweepIsResumedOnlyWithTheSameCode) {
  repository.commit({{"s.yaml", sweep_of("command: [sh, bench.sh]")},
                     {"model.sh", ""},
                     {"bench.sh", ". ./model.sh; echo >> ../ran; sleep 100"}});
  const auto sweeps_after_interrupting = [&] {
    const size_t before = read("ran").size();
    const auto running = start({"run", "repo/s.yaml"});
    EXPECT_TRUE(eventually([&] { return read("ran").size() > before; }));
    running->signal(SIGINT);
    running->wait();
    return json({"status"}).size();
  };
  EXPECT_EQ(sweeps_after_interrupting(), 1);
  write("repo/notes.txt", "nothing that runs");
  EXPECT_EQ(sweeps_after_interrupting(), 1);
  write("repo/model.sh", "edited=1");
  EXPECT_EQ(sweeps_after_interrupting(), 2);
  repository.commit({});
  EXPECT_EQ(sweeps_after_interrupting(), 3);
}

TEST_F(SameThing, EachJobSeesTheCommitAsItWasBuilt) {
  repository.commit(
      {{"time", "10"},
       {"bench.sh", "[ ! -e left-over ] && [ -s built ] || exit 1\n" + reporting("$(cat time)") +
                        "echo 99 > time; : > built; : > left-over"}});
  const std::string sweep =
      sweep_of("repo: repo, build: [sh, -c, 'echo yes > built'], command: [sh, bench.sh]");
  EXPECT_EQ(run(sweep).code, 0);
  EXPECT_EQ(run(sweep, {"--slots", "2"}).code, 0);
  EXPECT_THAT(rows("SELECT DISTINCT median, code_dirty FROM metrics JOIN results USING (result_id) WHERE "
                   "metric = 'time'"),
              ElementsAre("0.01|0"));
}

TEST_F(SameThing, JobsThatEditTheCheckoutThroughAPathThatItsBuildRecordedTakeTurns) {
  repository.commit(
      {{"time", "10"},
       {"bench.sh", "sleep 0.05; cd $(cat where)\n" + reporting("$(cat time)") + "echo 99 > time"}});
  run(sweep_of("repo: repo, build: [sh, -c, 'pwd > where'], command: [sh, bench.sh]", "trials: 6"),
      {"--slots", "2"});
  EXPECT_THAT(rows("SELECT median, count(*) FROM metrics WHERE metric = 'time' GROUP BY 1"),
              ElementsAre("0.01|6"));
}

TEST_F(SameThing, AnInstalledPackageThatIsUpgradedIsAnotherRow) {
  repository.commit({{".gitignore", "venv\n"},
                     {"s.yaml", sweep_of("command: [venv/bin/python, bench.py]")},
                     {"bench.py", "import kernels"}});
  write_program("repo/venv/bin/python", reporting("$(cat ../speed)"));
  for (const std::string release : {"10", "90"}) {
    write("speed", release);
    write("repo/venv/lib/python3.12/site-packages/kernels-1.dist-info/METADATA", "Version: " + release);
    run_file("repo/s.yaml");
  }
  EXPECT_THAT(figures(), ElementsAre("10x4", "90x4"));
  EXPECT_THAT(nightbench({"query"}).out, HasSubstr("of kernels"));
}

TEST_F(SameThing, AScriptThatEachTrialMakesAnewSplitsNothing) {
  repository.commit({{".gitignore", "made.sh\n"},
                     {"s.yaml", sweep_of("command: [sh, bench.sh]")},
                     {"bench.sh", "echo : $$ > made.sh; sh made.sh\n" + reporting("50")}});
  run_file("repo/s.yaml");
  EXPECT_THAT(figures(), ElementsAre("50x4"));
}

TEST_F(SameThing, WhatABuildEditsIsRecorded) {
  repository.commit({{"time", "10"}, {"bench.sh", reporting("$(cat time)")}});
  run(sweep_of("repo: repo, build: [sh, -c, 'echo 5 > time'], command: [sh, bench.sh]", "trials: 1"));
  const Json record = json({"show", "last"}).at(0);
  EXPECT_EQ(record.at("code").at("dirty"), true);
  EXPECT_EQ(record.at("setup").at("build_edits"), Json::array({"time"}));
}

TEST_F(SameThing, ABuildSeesThePointsVariablesAndIsMadeForEach) {
  repository.commit({{"bench.sh", reporting("1$(cat flags)")}});
  const std::string build =
      fmt::format("repo: repo, build: [sh, -c, 'echo $CFLAGS > flags; echo >> {}'], command: [sh, bench.sh]",
                  path("builds").native());
  run(sweep_of(build, "matrix: {env.CFLAGS: [0, 3], env.OMP_NUM_THREADS: [1, 2]}\ntrials: 1"));
  EXPECT_THAT(figures(), ElementsAre("10x1", "10x1", "13x1", "13x1"));
  EXPECT_EQ(read("builds").size(), 2);

  write("s.yaml", sweep_of(build, "name: inherited\ntrials: 1"));
  for (const char* flags : {"CFLAGS=5", "CFLAGS=7"}) run_file("s.yaml", {flags});
  EXPECT_THAT(figures("sweep=inherited"), ElementsAre("15x1", "17x1"));
}

TEST_F(SameThing, NoBuildFallsBetweenTheMembersOfAPair) {
  const std::string first = repository.commit({{"a", "1"}});
  const std::string second = repository.commit({{"a", "2"}});
  run(sweep_of(
      fmt::format("repo: repo, build: [sh, -c, 'echo build >> {0}'], command: [sh, -c, 'echo job >> {0}']",
                  path("order").native()),
      fmt::format("matrix: {{commit: ['{}', '{}']}}\npair_on: commit\ntrials: 1", first, second)));
  EXPECT_EQ(read("order"), "build\nbuild\njob\njob\n");
}

TEST_F(SameThing, ABuildHasTheHistoryAndTheTagsThatACloneWould) {
  repository.commit({{"a", "1"}});
  repository.git().run({"-c", "user.name=test", "-c", "user.email=", "tag", "-a", "-m", "first", "v1"});
  repository.commit({{"a", "2"}});
  repository.commit({{"b", "3"}});
  run(
      sweep_of("repo: repo, build: [sh, -c, '(git rev-list --count HEAD; git describe --dirty; git show "
               "HEAD~2:a) > seen'], command: [cat, seen]",
               "trials: 1"));
  EXPECT_THAT(nightbench({"logs"}).out,
              HasSubstr(fmt::format("3\n{}\n1", repository.git().run({"describe"}))));
}

TEST_F(SameThing, SubmodulesAreCheckedOutOrTheSweepIsRefused) {
  ScratchRepository(path("kernels")).commit({{"time", "7"}});
  repository.git().run(
      {"-c", "protocol.file.allow=always", "submodule", "--quiet", "add", path("kernels"), "third/kernels"});
  repository.commit({{"bench.sh", reporting("$(cat third/kernels/time)")}});
  const std::string sweep =
      sweep_of("repo: repo, build: [git, diff, --exit-code], command: [sh, bench.sh]", "trials: 1");
  run(sweep);
  EXPECT_THAT(figures("code_dirty=false"), ElementsAre("7x1"));

  repository.git().run({"submodule", "--quiet", "deinit", "--all"});
  const Ended refused = run(sweep);
  EXPECT_EQ(refused.code, 2);
  EXPECT_THAT(refused.err, HasSubstr("the submodule third/kernels is not here"));
}

TEST_F(SameThing, LargeFilesHaveTheirContentsOrTheSweepIsRefused) {
  const std::string hash = sha256("42");
  repository.commit(
      {{".gitattributes", "time filter=lfs\n"},
       {"bench.sh", reporting("$(cat time)")},
       {"time", fmt::format("version https://git-lfs.github.com/spec/v1\noid sha256:{}\nsize 2\n", hash)}});
  const std::string sweep = sweep_of("repo: repo, build: ['true'], command: [sh, bench.sh]", "trials: 1");
  const Ended refused = run(sweep);
  EXPECT_EQ(refused.code, 2);
  EXPECT_THAT(refused.err, HasSubstr("time is in Git LFS"));

  write(fmt::format("repo/.git/lfs/objects/{}/{}/{}", hash.substr(0, 2), hash.substr(2, 2), hash), "42");
  run(sweep);
  EXPECT_THAT(figures("code_dirty=false"), ElementsAre("42x1"));
}

TEST_F(SameThing, AProgramOrAnInputIsFoundHoweverItsPathIsPutTogether) {
  repository.commit({{".gitignore", "build\n"},
                     {"built.yaml", sweep_of("command: [sh, built.sh]")},
                     {"built.sh", R"(BUILD=${BUILD:-build}; cd "$(dirname "$0")/$BUILD"; ./bench)"},
                     {"read.yaml", sweep_of("command: [sh, read.sh]")},
                     {"read.sh", reporting("1$(cat prompts.txt)")},
                     {"told.yaml", sweep_of("command: [sh, told.sh]")},
                     {"told.sh", reporting("2$BATCH_SIZE")}});
  for (const std::string time : {"10", "30"}) {
    write_program("repo/build/bench", reporting(time));
    write("repo/prompts.txt", time);
    for (const char* file : {"repo/built.yaml", "repo/read.yaml", "repo/told.yaml"})
      run_file(file, {"BATCH_SIZE=" + time});
  }
  EXPECT_THAT(figures(), ElementsAre("10x4", "110x4", "130x4", "210x4", "230x4", "30x4"));
}

TEST_F(SameThing, ASweepIsResumedAfterItsOutputsHaveChangedButNotItsInputs) {
  write("s.yaml", sweep_of("command: [sh, bench.sh, in.txt, out.txt]"));
  write("bench.sh", "cat $1 >> $2; [ $(wc -l < $2) -lt 3 ] || sleep 100");
  const auto sweeps_after_interrupting = [&](size_t lines) {
    const auto running = start({"run", "s.yaml"});
    EXPECT_TRUE(eventually([&] { return read("out.txt").size() == 2 * lines; }));
    running->signal(SIGINT);
    running->wait();
    return json({"status"}).size();
  };
  write("in.txt", "a\n");
  write("out.txt", "-\n");
  EXPECT_EQ(sweeps_after_interrupting(3), 1);
  EXPECT_EQ(sweeps_after_interrupting(4), 1);
  write("in.txt", "b\n");
  EXPECT_EQ(sweeps_after_interrupting(5), 2);
}

TEST_F(SameThing, AnotherRepositoryWithTheSameLayoutIsAnotherBenchmark) {
  repository.commit({{"s.yaml", sweep_of("command: [sh, bench.sh]")}, {"bench.sh", reporting("10")}});
  ScratchRepository(path("other"))
      .commit({{"s.yaml", sweep_of("command: [sh, bench.sh]")}, {"bench.sh", reporting("20")}});
  run_file("repo/s.yaml");
  EXPECT_THAT(run_file("other/s.yaml").err, Not(HasSubstr("Since it last ran")));
  EXPECT_EQ(histories(), 2);
}

}  // namespace nightbench
