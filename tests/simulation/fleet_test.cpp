#include "tests/simulation/simulated_fleet.h"
#include "tests/support/expect.h"

namespace nightbench {
namespace {

// Empty if every promise held.
std::string violation_at(uint64_t seed, PlantedBug bug = PlantedBug::none,
                         SimulatedWork work = SimulatedWork::cpus) {
  try {
    SimulatedFleet(seed, bug, work).run();
    return "";
  } catch (const std::exception& violation) {
    return violation.what();
  }
}

}  // namespace

// To replay one run: NIGHTBENCH_FIRST_SEED=N NIGHTBENCH_SEEDS=1.
TEST(Simulation, EveryPromiseHoldsWhateverGoesWrong) {
  const uint64_t first = size_from("NIGHTBENCH_FIRST_SEED", 0);
  for (uint64_t seed = first; seed < first + size_from("NIGHTBENCH_SEEDS", 1000); ++seed)
    ASSERT_EQ(violation_at(seed), "") << "at seed " << seed;
}

TEST(Simulation, JobsOfOneToEightGpusShareNoneAndAllRun) {
  const uint64_t first = size_from("NIGHTBENCH_FIRST_SEED", 0);
  for (uint64_t seed = first; seed < first + size_from("NIGHTBENCH_SEEDS", 300); ++seed)
    ASSERT_EQ(violation_at(seed, PlantedBug::none, SimulatedWork::gpus), "") << "at seed " << seed;
}

TEST(Simulation, GatesGoalsSearchesAndScoresFinishAndRepeatNothing) {
  const uint64_t first = size_from("NIGHTBENCH_FIRST_SEED", 0);
  for (uint64_t seed = first; seed < first + size_from("NIGHTBENCH_SEEDS", 300); ++seed)
    EXPECT_EQ(violation_at(seed, PlantedBug::none, SimulatedWork::questions), "") << "at seed " << seed;
}

TEST(Simulation, BatchesOfBriefJobsLoseAndDoubleNothing) {
  const uint64_t first = size_from("NIGHTBENCH_FIRST_SEED", 0);
  for (uint64_t seed = first; seed < first + size_from("NIGHTBENCH_SEEDS", 30); ++seed)
    ASSERT_EQ(violation_at(seed, PlantedBug::none, SimulatedWork::batches), "") << "at seed " << seed;
  size_t batched = 0;
  for (uint64_t seed = 0; seed < 6; ++seed) {
    SimulatedFleet fleet(seed, PlantedBug::none, SimulatedWork::batches);
    fleet.run();
    batched += fleet.batched_runs();
  }
  EXPECT_GT(batched, 20);
}

// Rare runs, in which a retried pair lacked a score, or a retry found a goal that no machine had begun.
TEST(Simulation, ARetryTakesUpAQuestionThatWasNeverBegun) {
  for (const uint64_t seed : {760U, 1285U, 1430U, 1639U, 2229U, 2387U})
    EXPECT_EQ(violation_at(seed, PlantedBug::none, SimulatedWork::questions), "") << "at seed " << seed;
}

TEST(Simulation, ASeedReplaysARunAndTheRunsReachEveryEnding) {
  std::set<uint64_t> traces;
  std::set<std::string> endings;
  for (uint64_t seed = 0; seed < 40; ++seed) {
    SimulatedFleet fleet(seed, PlantedBug::none);
    fleet.run();
    traces.insert(fleet.trace());
    for (const auto& [job, result] : fleet.database().results) {
      endings.insert(result.machine_name ? "reported" : name_of(result.status));
      if (!result.supersedes.empty()) endings.insert("retried");
    }
  }
  EXPECT_EQ(traces.size(), 40);
  EXPECT_THAT(endings, ElementsAre("cancelled", "failed", "reported", "retried", "skipped"));
  SimulatedFleet again(7, PlantedBug::none);
  again.run();
  EXPECT_TRUE(traces.contains(again.trace()));
}

TEST(Simulation, CatchesPlantedBugs) {
  for (const auto& [bug, promise] :
       std::map<PlantedBug, std::string>{{PlantedBug::acknowledges_before_commit, "keeps a result until"},
                                         {PlantedBug::forgets_once_sent, "keeps a result until"},
                                         {PlantedBug::restart_forgets_finished_jobs, "not given out again"},
                                         {PlantedBug::never_ticks, "everything finishes"}}) {
    std::string violation;
    for (uint64_t seed = 0; seed < 100 && violation.empty(); ++seed) violation = violation_at(seed, bug);
    EXPECT_THAT(violation, HasSubstr(promise));
  }
}

}  // namespace nightbench
