#include "tests/fleet/fleet.h"

namespace nightbench {

TEST_F(Fleet, TwoAgentsShareASweepOverTcp) {
  const auto one = join_agent("one", token);
  const auto two = join_agent("two", token);
  write("s.yaml",
        "params: {model: 'random:tiny', prompt_len: 4, new_tokens: 2, warmup: 0}\nmatrix: {batch: [1, "
        "2]}\ntrials: 3");
  EXPECT_THAT(nightbench({"plan", "s.yaml"}).out, HasSubstr("On the connected agents:\n  6 jobs for "));
  const Ended ended = nightbench({"submit", "s.yaml", "--wait"});
  ASSERT_EQ(ended.code, 0) << ended.err;
  EXPECT_THAT(rows("SELECT sweep_id || char(10), count(*), count(DISTINCT machine_name), count(DISTINCT "
                   "machine_id) FROM results WHERE status = 'ok'"),
              ElementsAre(ended.out + "|6|2|1"));
  EXPECT_EQ(json({"status", "last"}).at(0).at("ok"), 6);
  EXPECT_TRUE(eventually([&] {
    return std::filesystem::is_empty(path("one/spool")) && std::filesystem::is_empty(path("two/spool"));
  }));

  two->signal(SIGTERM);
  EXPECT_EQ(two->wait().code, 0);
  EXPECT_TRUE(eventually([&] { return json({"agents"}).at(1).at("state") == "away"; }));
  const auto again = start({"agent", "--name", "two", "--state-dir", "two"});
  EXPECT_TRUE(eventually([&] { return json({"agents"}).at(1).at("state") == "idle"; }));
}

TEST_F(Fleet, AResultMadeWhileTheCoordinatorIsDeadArrivesAndNothingRunsTwice) {
  const auto agent = join_agent("one", token);
  // The jobs are too long for a batch, so each result is committed before the next job starts.
  write("s.yaml",
        "params: {engine: command, command: [sh, -c, 'sleep 0.03; echo >> ran; "
        "while [ ! -e go ] && [ $(wc -l < ran) -eq 6 ]; do sleep 0.05; done']}\ntrials: 10");
  ASSERT_EQ(nightbench({"submit", "s.yaml"}).code, 0);
  ASSERT_TRUE(eventually([&] { return read("ran").size() == 6; }));
  coordinator->signal(SIGKILL);
  coordinator->wait();
  write("go", "");
  ASSERT_TRUE(eventually([&] { return !std::filesystem::is_empty(path("one/spool")); }));
  EXPECT_THAT(rows("SELECT count(*) FROM results"), ElementsAre("5"));

  restart_coordinator();
  EXPECT_EQ(json({"status", "last", "--watch"}).at(0).at("ok"), 10);
  EXPECT_EQ(read("ran").size(), 10);
}

TEST_F(Fleet, RunUsesTheCoordinatorThatIsUpButNotItsAgents) {
  const auto agent = join_agent("one", token);
  EXPECT_EQ(run(command_sweep(2)).code, 0);
  EXPECT_THAT(rows("SELECT count(*) FROM results WHERE machine_name != 'one'"), ElementsAre("12"));
  EXPECT_THAT(coordinator->err(), HasSubstr("has finished"));
  EXPECT_THAT(nightbench({"coordinator", "--listen", "tcp://127.0.0.1:0"}).err,
              HasSubstr("another coordinator"));
}

TEST_F(Fleet, StatusSaysWhyASweepWaitsUntilItIsSkipped) {
  write("s.yaml", command_sweep(1, "trials: 1"));
  EXPECT_THAT(nightbench({"submit", "s.yaml"}).err, HasSubstr("no agent is connected"));
  EXPECT_EQ(json({"status"}).at(0).at("waiting"), "no agent is connected");
  EXPECT_EQ(nightbench({"submit", "s.yaml", "--wait", "--set", "run_on.wait=0s"}).code, 1);
  EXPECT_THAT(rows("SELECT status, hardware_class FROM results"), ElementsAre("skipped|NULL"));
}

TEST_F(Fleet, NoOtherAgentOfTheHostComesBetweenAPair) {
  const auto one = join_agent("one", token);
  const auto two = join_agent("two", token);
  write("s.yaml", "params: {engine: command, command: [sleep, '0.05']}\nmatrix: {x: [1, 2]}\npair_on: x");
  ASSERT_EQ(nightbench({"submit", "s.yaml", "--wait"}).code, 0);
  const std::vector<std::string> pairs = rows("SELECT pair_id FROM results ORDER BY started_at");
  ASSERT_EQ(pairs.size(), 12);
  for (size_t i = 0; i < pairs.size(); i += 2) EXPECT_EQ(pairs[i], pairs[i + 1]);
}

TEST_F(Fleet, ANewTokenEnrolsAnAgentThatTheDatabaseHasForgotten) {
  join_agent("one", token);
  coordinator->signal(SIGTERM);
  coordinator->wait();
  std::filesystem::remove(path("r.db"));
  coordinator = start({"coordinator", "--listen", "tcp://127.0.0.1:0"});
  const auto agent = join_agent("one", invite());
  EXPECT_EQ(json({"agents"}).size(), 1);
}

TEST_F(Fleet, APlanThatWasPreparedForAFaultySweepDoesNotServeItsCorrection) {
  const auto agent = join_agent("one", token);
  const std::string sweep =
      "params: {engine: command, command: ['true']}\nmatrix: {x: {from: 1, to: 200}, y: {from: 1, to: 100}}\n"
      "trials: 1\nwhere: ";
  write("s.yaml", sweep + "x + y < 4 and 1 / (x - 1) > 0");
  EXPECT_THAT(nightbench({"submit", "s.yaml"}).err, HasSubstr("division by zero"));
  write("s.yaml", sweep + "x + y < 4");
  ASSERT_EQ(nightbench({"submit", "s.yaml", "--wait"}).code, 0);
  EXPECT_THAT(rows("SELECT status, count(*) FROM results GROUP BY 1"), ElementsAre("ok|3"));
}

}  // namespace nightbench
