#include "tests/coordinator/scheduling/scheduling.h"

namespace nightbench {

TEST_F(Scheduling, ALargeJobIsNotStarvedBySmallOnes) {
  hello(fake_gpu_agent("a", 8));
  submit(command_sweep(50, "trials: 4"));
  submit(submission_from("params: {engine: command, command: [x], gpu_count: 8}\nname: large\ntrials: 1",
                         "aaaaaaaaaaaa"));
  // The small jobs end one at a time, so the GPUs are never all free by chance.
  while (assigned["a"].at(0).identity.sweep_name != "large") {
    now += 1;
    report("a", next("a"));
  }
  EXPECT_LE(results.size(), 16);
  EXPECT_THAT(assigned["a"], testing::SizeIs(1));
  EXPECT_THAT(assigned["a"].at(0).gpu_slots, testing::UnorderedElementsAre(0, 1, 2, 3, 4, 5, 6, 7));
  work({"a"});
  EXPECT_EQ(tally(), (Tally{{"a", 201}}));
}

TEST_F(Scheduling, JobsOnSeveralGpusGetLinkedOnesAndRunSideBySide) {
  hello(fake_gpu_agent("a", 8, 2));
  submit("params: {engine: command, command: [x], gpu_count: 4}\ntrials: 2");
  using testing::UnorderedElementsAre;
  EXPECT_THAT(mapped(assigned["a"], &Job::gpu_slots),
              UnorderedElementsAre(UnorderedElementsAre(0, 2, 4, 6), UnorderedElementsAre(1, 3, 5, 7)));
}

TEST_F(Scheduling, AJobGoesOnlyToAMachineWithEnoughGpus) {
  hello(fake_gpu_agent("small", 2));
  hello(fake_gpu_agent("large", 4));
  submit(
      "params: {engine: command, command: [x]}\nmatrix: {gpu_count: [4, 8]}\ntrials: 3\nrun_on: {wait: 5s}");
  work({"small", "large"});
  pass(10, {"small", "large"});
  EXPECT_EQ(tally(), (Tally{{"large", 3}, {"no machine has 8 NVIDIA GPUs of one kind (waited 5s)", 3}}));
}

}  // namespace nightbench
