#include "tests/fleet/fleet.h"
#include "tests/support/lifeline.h"

namespace nightbench {

class FleetChaos : public Fleet {
 protected:
  void start_all(size_t agent_count) {
    agents.resize(agent_count);
    for (size_t who = agent_count + 1; who-- > 0;) revive(who);
  }
  // Kills that agent, or after the last of them the coordinator, and starts it again.
  void revive(size_t who) {
    if (who == agents.size()) return restart_coordinator({"--lease", "2s"});
    const std::string name = fmt::format("agent{}", who);
    agents.at(who).reset();
    agents.at(who) = start_agent(name, token, {"NIGHTBENCH_LOCK_DIR=" + path(name).native()});
  }

  std::vector<std::unique_ptr<Program>> agents;
};

// `ops/test-slow chaos` runs it with 2,000 jobs and 100 blows.
TEST_F(FleetChaos, RandomKillsAndStopsLeaveOneResultAJobAndNoOrphan) {
  const uint64_t jobs = size_from("NIGHTBENCH_CHAOS_JOBS", 200);
  const uint64_t blows = size_from("NIGHTBENCH_CHAOS_BLOWS", 12);
  Random random(size_from("NIGHTBENCH_FIRST_SEED", 0));
  start_all(4);
  ASSERT_TRUE(eventually([&] { return json({"agents"}).size() == agents.size(); }));
  // Each job leaves a child behind, which must not outlive it.
  const Lifeline lifeline(path("lifeline"));
  submit(
      fmt::format("params: {{engine: command, command: [sh, -c, 'exec 9> lifeline; echo $$ >> ran; "
                  "sleep 3600 & sleep 0.1']}}\n"
                  "matrix: {{x: {{from: 1, to: {}}}}}\ntrials: 1",
                  jobs));
  ASSERT_TRUE(eventually([&] { return lifeline.is_held(); }));
  const auto done = [&] { return std::stoull(rows("SELECT count(*) FROM results").at(0)); };

  std::map<size_t, Seconds> stopped;  // until when: some within their lease, and some past it
  const auto process = [&](size_t who) -> Program& {
    return who == agents.size() ? *coordinator : *agents.at(who);
  };
  const auto reaches = [&](uint64_t results) {
    return eventually([&] {
      std::erase_if(stopped, [&](const auto& entry) {
        if (steady_now() > entry.second) process(entry.first).signal(SIGCONT);
        return steady_now() > entry.second + 0.1;
      });
      return done() >= results;
    });
  };
  size_t kills = 0;
  for (uint64_t blow = 1; blow <= blows; ++blow) {
    ASSERT_TRUE(reaches(blow * jobs / (blows + 2))) << "stuck before blow " << blow << "\n"
                                                    << coordinator->err();
    const size_t who = random.below(3) == 0 ? agents.size() : random.below(agents.size());
    if (random.below(2) == 0) {
      revive(who);
      ++kills;
    } else {
      process(who).signal(SIGSTOP);
      stopped[who] = steady_now() + static_cast<double>(random.below(35)) / 10;
    }
  }
  EXPECT_LT(done(), jobs) << "the last blow came too late to matter";
  ASSERT_TRUE(reaches(jobs));
  for (const auto& entry : stopped) process(entry.first).signal(SIGCONT);
  EXPECT_EQ(final_status().at("done"), jobs);

  EXPECT_THAT(rows("SELECT count(*), count(DISTINCT point_id), sum(status = 'ok') FROM results"),
              ElementsAre(fmt::format("{0}|{0}|{0}", jobs)));
  EXPECT_LE(runs(), jobs + agents.size() * blows);
  EXPECT_THAT(rows("PRAGMA integrity_check"), ElementsAre("ok"));
  EXPECT_THAT(rows("PRAGMA foreign_key_check"), testing::IsEmpty());
  EXPECT_TRUE(eventually([&] { return !lifeline.is_held(); })) << "a job's process is left";
  for (size_t who = 0; who < agents.size(); ++who)
    EXPECT_TRUE(
        eventually([&] { return std::filesystem::is_empty(path(fmt::format("agent{}/spool", who))); }));
  fmt::print("{} jobs took {} runs, through {} kills and {} stops\n", jobs, runs(), kills, blows - kills);
}

// Jobs this brief are given out in batches. `ops/test-slow chaos` runs it with 100 kills.
TEST_F(FleetChaos, KillsDuringBatchesLeaveOneResultAJob) {
  const uint64_t blows = size_from("NIGHTBENCH_CHAOS_BLOWS", 4);
  const uint64_t points = 10 * (blows + 2);
  const uint64_t jobs = 20 * points;
  Random random(size_from("NIGHTBENCH_FIRST_SEED", 0));
  start_all(2);
  submit(
      fmt::format("params: {{engine: command, command: [sh, -c, 'echo $$ >> ran']}}\n"
                  "matrix: {{x: {{from: 1, to: {}}}}}\ntrials: 20",
                  points));
  const auto reaches = [&](uint64_t results) {
    return eventually([&] { return std::stoull(rows("SELECT count(*) FROM results").at(0)) >= results; });
  };
  for (uint64_t blow = 1; blow <= blows; ++blow) {
    ASSERT_TRUE(reaches(blow * jobs / (blows + 2))) << "stuck before blow " << blow << "\n"
                                                    << coordinator->err();
    revive(random.below(agents.size() + 1));
  }
  ASSERT_TRUE(reaches(jobs));
  EXPECT_EQ(final_status().at("done"), jobs);
  EXPECT_THAT(rows("SELECT count(*), count(DISTINCT point_id || trial), sum(status = 'ok') FROM results"),
              ElementsAre(fmt::format("{0}|{0}|{0}", jobs)));
  // A kill costs no more than the job that was running, since the results of its batch are in the spool.
  EXPECT_THAT(runs(), AllOf(testing::Ge(jobs), testing::Le(jobs + agents.size() * blows)));
  EXPECT_EQ(nightbench({"verify"}).code, 0);
  fmt::print("{} jobs took {} runs, through {} kills; {} were given out again\n", jobs, runs(), blows,
             rows("SELECT count(*) FROM jobs WHERE attempt > 1").at(0));
}

}  // namespace nightbench
