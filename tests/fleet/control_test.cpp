#include "tests/checkpoints/fake_hub.h"
#include "tests/fleet/fleet.h"

namespace nightbench {

using FleetControl = Fleet;
using RunCommandControl = EndToEnd;

TEST_F(FleetControl, PauseOutlastsARestartAndCancelStopsWhatRuns) {
  const auto agent = join_agent("one", token);
  submit(gated_sweep(5));
  ASSERT_TRUE(reaches_runs(1));
  EXPECT_THAT(nightbench({"pause"}).err, HasSubstr("is paused"));
  write("go", "");
  ASSERT_TRUE(eventually([&] { return status().at("ok") == 1; }));
  restart_coordinator();
  ASSERT_TRUE(coordinator->says("joined"));
  EXPECT_EQ(status().at("state"), "paused");
  EXPECT_EQ(status().at("running"), 0);

  std::filesystem::remove(path("go"));
  EXPECT_EQ(nightbench({"resume", "s"}).code, 0);
  ASSERT_TRUE(reaches_runs(2));
  EXPECT_THAT(nightbench({"cancel", "last"}).err, HasSubstr("1 of 5 jobs done"));
  EXPECT_EQ(status().at("cancelled"), 4);
  EXPECT_TRUE(eventually([&] { return !process_exists(split(read("ran"), '\n').at(1)); }));
  EXPECT_EQ(nightbench({"pause"}).code, 2);

  write("go", "");
  const Ended retried = nightbench({"retry", "--status", "cancelled", "--wait"});
  EXPECT_EQ(retried.code, 0);
  EXPECT_THAT(retried.err, AllOf(HasSubstr("4 jobs will run again"), HasSubstr("finished: 5 ok."),
                                 Not(HasSubstr("was cancelled"))));
}

TEST_F(FleetControl, HooksFireWhenASweepEndsAndKeepTheirSecret) {
  FakeHub server;
  restart_coordinator({"--on-finish", "cat > told; echo $NIGHTBENCH_SWEEP > id; exit 4", "--webhook",
                       server.endpoint() + "/hook/very-secret"});
  write("s.yaml", command_sweep(2, "name: $(touch made)\nrun_on: {wait: 0s}"));
  const Ended ended = nightbench({"submit", "s.yaml", "--wait"});
  ASSERT_TRUE(eventually(
      [&] { return server.with([](const FakeHub::State& state) { return !state.posts.empty(); }); }));
  EXPECT_EQ(read("id"), ended.out);
  EXPECT_EQ(parse_json(read("told")).at("statuses").at("skipped"), 12);
  EXPECT_THAT(server.with([](const FakeHub::State& state) { return state.posts; }),
              ElementsAre("/hook/very-secret " + std::string(trim(read("told")))));
  EXPECT_FALSE(std::filesystem::exists(path("made")));
  EXPECT_THAT(coordinator->err(), HasSubstr("--on-finish failed"));
  EXPECT_THAT(
      coordinator->err() + try_read_file(fmt::format("/proc/{}/cmdline", coordinator->pid())).value_or(""),
      Not(HasSubstr("very-secret")));
}

TEST_F(RunCommandControl, HooksFireWhenASweepCannotStart) {
  EXPECT_EQ(run("params: {model: gone/model}", {"--on-finish", "cat > told"}).code, 2);
  const Json told = parse_json(read("told"));
  EXPECT_EQ(told.at("event"), "sweep_refused");
  EXPECT_EQ(told.at("succeeded"), false);
  EXPECT_THAT(told.at("text").get<std::string>(), HasSubstr("gone/model"));
}

TEST_F(RunCommandControl, UntilEndsTheSweepAndSkipsWhatIsLeft) {
  const Ended ended = run("params: {engine: command, command: [sleep, '600']}",
                          {"--until", "1s", "--on-finish", "cat > told"});
  EXPECT_THAT(ended.err, HasSubstr("skipped: the sweep's time was up"));
  EXPECT_EQ(parse_json(read("told")).at("statuses").at("skipped"), 6);
  EXPECT_THAT(run(command_sweep(1), {"--until", "7"}).err, HasSubstr("--until: expected a time of day"));
}

TEST_F(RunCommandControl, RetryRunsHereAndStatisticsLeaveTheOldResultsOut) {
  EXPECT_EQ(run("params: {engine: command, command: [sh, -c, 'test {x} = 1 || test -e mended']}\nmatrix: {x: "
                "[1, 2]}\ntrials: 2")
                .code,
            1);
  write("mended", "");
  const Ended retried = nightbench({"retry"});
  EXPECT_EQ(retried.code, 0) << retried.err;
  EXPECT_THAT(rows("SELECT status, count(*), count(supersedes) FROM results GROUP BY 1"),
              ElementsAre("failed|2|0", "ok|4|2"));
  EXPECT_THAT(json({"query", "status = failed"}), testing::IsEmpty());
  EXPECT_THAT(nightbench({"retry"}).err, HasSubstr("No result"));
}

TEST_F(RunCommandControl, AnInterruptedSweepCanBeCancelledWithNothingUp) {
  write("s.yaml", "params: {engine: command, command: [sh, -c, 'echo > started; sleep 600']}");
  auto program = start({"run", "s.yaml"});
  ASSERT_TRUE(eventually([&] { return !read("started").empty(); }));
  program.reset();
  EXPECT_EQ(nightbench({"cancel", "s"}).code, 0);
  EXPECT_EQ(json({"status"}).at(0).at("cancelled"), 6);
}

#ifdef __linux__
TEST_F(RunCommandControl, ALaptopOnBatteryIsFlaggedAndDoctorSaysSo) {
  write("root/sys/class/power_supply/BAT0/type", "Battery\n");
  write("root/sys/class/power_supply/BAT0/status", "Discharging\n");
  write("root/sys/devices/system/cpu/cpu0/cpufreq/scaling_governor", "powersave\n");
  write("s.yaml", command_sweep(1));
  const std::vector<std::string> laptop = {"NIGHTBENCH_SYSTEM_ROOT=root"};
  EXPECT_THAT(start({"run", "s.yaml"}, laptop)->wait().out, HasSubstr("on_battery"));
  EXPECT_THAT(rows("SELECT flags, count(*) FROM results GROUP BY 1"), ElementsAre(R"(["on_battery"]|6)"));
  EXPECT_THAT(rows("SELECT position, reason FROM discarded"),
              ElementsAre("0|the machine ran on its battery", "1|the machine ran on its battery"));
  EXPECT_THAT(start({"doctor"}, laptop)->wait().out, AllOf(HasSubstr("plug it in"), HasSubstr("cpupower")));
}
#endif

TEST_F(RunCommandControl, ADatabaseOnNfsIsRefusedWithTheReason) {
  write("root/proc/self/mounts", "filer:/home / nfs4 rw 0 0\n");
  write("s.yaml", command_sweep(1));
  const Ended ended = start({"run", "s.yaml"}, {"NIGHTBENCH_SYSTEM_ROOT=root"})->wait();
  EXPECT_EQ(ended.code, 2);
  EXPECT_THAT(ended.err, HasSubstr("network file system (nfs4)"));
  EXPECT_FALSE(std::filesystem::exists(path("r.db")) || std::filesystem::exists(path("r.db-state")));
}

}  // namespace nightbench
