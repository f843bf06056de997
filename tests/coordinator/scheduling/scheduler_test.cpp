#include "core/engine.h"
#include "tests/coordinator/scheduling/scheduling.h"

namespace nightbench {

TEST_F(Scheduling, AnAgentThatMustLeaveGetsNoJobThatWouldOutlastIt) {
  submit(command_sweep(1, "trials: 9"));
  note(scheduler.on_hello({"brief"}, {fake_agent("brief"), {.time_left = 300, .time_limit = 300}}, now));
  for (int job = 0; job < 2; ++job) {
    now += 100;
    report("brief", next("brief"));
  }
  EXPECT_TRUE(assigned["brief"].empty());
  submit(submission_from(command_sweep(1, "name: quick\ntrials: 1"), "aaaaaaaaaaaa"));
  EXPECT_EQ(next("brief").identity.sweep_name, "quick");
  hello(fake_agent("lasting"));
  work({"lasting"});
  EXPECT_EQ(tally(), (Tally{{"brief", 2}, {"lasting", 7}}));
}

TEST_F(Scheduling, AJobThatNoTimeLimitHoldsEndsAndLetsTheRestRun) {
  submit(command_sweep(2, "trials: 1"));
  const auto arrive = [&](const std::string& name, Seconds left) {
    note(scheduler.on_hello({name}, {fake_agent(name), {.time_left = left, .time_limit = 1000}}, now));
  };
  const auto run_out = [&](const std::string& name) {
    now += 1000;
    note(scheduler.on_goodbye({name}, now));
  };
  arrive("first", 1000);
  const Job endless = next("first");
  run_out("first");
  arrive("late", 500);
  report("late", next("late"));
  EXPECT_TRUE(assigned["late"].empty());
  arrive("second", 1000);
  EXPECT_EQ(next("second").identity.id, endless.identity.id);
  run_out("second");
  ASSERT_EQ(results.size(), 2);
  EXPECT_EQ(results[0].status, Status::ok);
  EXPECT_EQ(results[1].status, Status::timeout);
  EXPECT_THAT(results[1].error.value(), HasSubstr("--time-limit"));
}

TEST_F(Scheduling, TrialsGoInRoundsEachShuffledAnew) {
  hello(fake_agent("a"));
  submit(command_sweep(10, "trials: 3"));
  work({"a"});
  ASSERT_EQ(results.size(), 30);
  std::array<std::vector<int64_t>, 3> rounds;
  for (size_t i = 0; i < 30; ++i) {
    EXPECT_EQ(results[i].job.trial, i / 10 + 1);
    rounds.at(i / 10).push_back(results[i].params.at("x").integer());
  }
  for (const auto& round : rounds)
    EXPECT_THAT(round, testing::UnorderedElementsAre(1, 2, 3, 4, 5, 6, 7, 8, 9, 10));
  EXPECT_NE(rounds[0], rounds[1]);
  EXPECT_EQ(finished, 1);
}

TEST_F(Scheduling, IdenticalMachinesShareAndOtherClassesRepeat) {
  hello(fake_agent("a"));
  hello(fake_agent("b"));
  submit(command_sweep(2, "trials: 2"));
  hello(fake_agent("late", fake_hardware(Device::cpu, "Model 2")));
  work({"a", "b", "late"});
  EXPECT_EQ(tally(), (Tally{{"a", 2}, {"b", 2}, {"late", 4}}));
  EXPECT_EQ(outlook.total, 8);
}

TEST_F(Scheduling, RunOnChoosesTheMachines) {
  AgentProfile a = fake_agent("a");
  AgentProfile b = fake_agent("b");
  AgentProfile small = fake_agent("small", fake_hardware(Device::cpu, "Model 1", 4));
  a.tags = b.tags = small.tags = {"lab", "other"};
  for (const AgentProfile& agent : {a, b, small, fake_agent("untagged")}) hello(agent);
  submit(command_sweep(1, "trials: 2\nrun_on: {each: machine, tags: [lab], min_memory: 8GiB}"));
  work({"a", "b", "small", "untagged"});
  EXPECT_EQ(tally(), (Tally{{"a", 2}, {"b", 2}}));
}

TEST_F(Scheduling, JobsGoToTheDeviceTheyAskForAndAutoToTheBest) {
  AgentProfile box = fake_agent("box", fake_hardware(Device::cuda, "GPU"));
  box.slots.push_back({fake_hardware(), false});
  hello(box);
  submit("params: {model: m}\nmatrix: {device: [auto, cpu, cuda, metal]}\ntrials: 1\nrun_on: {wait: 10s}");
  work({"box"});
  pass(9, {"box"});
  EXPECT_EQ(outlook.waiting, "no machine has a metal device");
  EXPECT_EQ(finished, 0);
  pass(1, {"box"});
  std::map<std::string, ClassId> classes;
  for (const Result& result : results) classes[result.params.at("device").text()] = result.job.hardware_class;
  const ClassId gpu = hardware_class(box.slots[0].hardware);
  EXPECT_EQ(classes,
            (std::map<std::string, ClassId>{
                {"auto", gpu}, {"cuda", gpu}, {"cpu", hardware_class(fake_hardware())}, {"metal", {}}}));
  EXPECT_EQ(results.size(), 4);
  EXPECT_EQ(results.back().status, Status::skipped);
  EXPECT_EQ(finished, 1);
}

TEST_F(Scheduling, CommandsGoOnlyToAgentsThatAllowThem) {
  AgentProfile strict = fake_agent("strict");
  strict.allows_commands = false;
  hello(strict);
  submit("params: {model: m, command: [a]}\nmatrix: {engine: [native, command]}\ntrials: 2");
  work({"strict"});
  pass(1, {"strict"});
  EXPECT_EQ(outlook.waiting, "no agent was started with --allow-commands");
  hello(fake_agent("willing"));
  work({"strict", "willing"});
  EXPECT_EQ(tally(), (Tally{{"strict", 2}, {"willing", 2}}));
  for (const Result& result : results)
    EXPECT_EQ(result.machine_name == "willing", runs_user_code(result.params));
}

TEST_F(Scheduling, WhatNobodyComesForIsSkippedWithTheReason) {
  hello(fake_agent("goes"));
  submit(command_sweep(3, "trials: 1\nrun_on: {machines: [goes, never], wait: 60s}"));
  report("goes", next("goes"));
  pass(kDefaultLease + 62);
  EXPECT_EQ(tally(), (Tally{{"goes", 1},
                            {"no machine never that matches run_on is here (waited 1m 00s)", 3},
                            {"no machine of class " + hardware_class(fake_hardware()).text +
                                 " that can run it is connected (waited 1m 00s)",
                             2}}));
  EXPECT_EQ(finished, 1);
}

TEST_F(Scheduling, HeartbeatsKeepALeaseAndSilenceLosesIt) {
  hello(fake_agent("a"));
  submit(command_sweep(1, "trials: 1"));
  hello(fake_agent("b"));
  pass(5 * kDefaultLease, {"a", "b"});
  EXPECT_TRUE(assigned["b"].empty());
  pass(kDefaultLease + 1, {"b"});
  const Job first = next("a");
  const Job second = next("b");
  EXPECT_EQ(second.identity.id, first.identity.id);
  EXPECT_EQ(second.identity.attempt, 2);

  // The first agent comes back with its result, which counts; the second's then does not.
  hello(fake_agent("a"), {{first.identity.id, std::nullopt}});
  report("a", first);
  report("b", second);
  EXPECT_EQ(tally(), (Tally{{"a", 1}}));
  EXPECT_THAT(aborted, ElementsAre("b"));
  EXPECT_EQ(acknowledged, 2);
}

TEST_F(Scheduling, AnAgentThatComesBackIdleDeliversItsResultsBeforeItGetsAJob) {
  hello(fake_agent("a"));
  submit(command_sweep(2, "trials: 1"));
  const Job first = next("a");
  const JobId unknown{"0123456789abcdef"};
  hello(fake_agent("a"), {{first.identity.id, std::nullopt}, {unknown, std::nullopt}});
  report("a", first);
  pass(1);
  EXPECT_THAT(assigned["a"], testing::IsEmpty());
  note(scheduler.on_report({"a"}, {unknown, "", ""}, now));
  EXPECT_EQ(assigned["a"].size(), 1);
}

TEST_F(Scheduling, AResultThatNeverComesHoldsItsAgentBackForAtMostALease) {
  const std::vector<HeldJob> held{{JobId{"0123456789abcdef"}, std::nullopt}};
  submit(command_sweep(2, "trials: 1"));
  hello(fake_agent("drops"), held);
  hello(fake_agent("keeps"), held);
  const auto pass_holding = [&](Seconds seconds) {
    note(scheduler.on_heartbeat({"keeps"}, {held}, now));
    pass(seconds, {"drops"});
  };
  pass_holding(kDefaultLease - 1);
  EXPECT_EQ(assigned["drops"].size(), 1);
  EXPECT_THAT(assigned["keeps"], testing::IsEmpty());
  pass_holding(1);
  EXPECT_EQ(assigned["keeps"].size(), 1);
}

TEST_F(Scheduling, AnAgentCannotReportAnothersJobOrRelabelItsOwn) {
  hello(fake_agent("a"));
  submit(command_sweep(1, "trials: 1"));
  hello(fake_agent("b"));
  Job job = next("a");
  report("b", job);
  EXPECT_TRUE(results.empty());
  job.identity.trial = 99;
  report("a", job);
  EXPECT_EQ(results.at(0).job.trial, 1);
}

TEST_F(Scheduling, AnUnreadableReportEndsItsJob) {
  hello(fake_agent("a"));
  submit(command_sweep(1, "trials: 1"));
  note(scheduler.on_report({"a"}, {next("a").identity.id, "{", ""}, now));
  EXPECT_THAT(results.at(0).error.value(), HasSubstr("malformed"));
}

TEST_F(Scheduling, APairRunsBackToBackOnOneSlotInEitherOrder) {
  hello(fake_agent("a"));
  hello(fake_agent("b"));
  submit(
      "params: {model: m}\nmatrix: {batch: [1, 2], precision: [fp32, bf16]}\npair_on: precision\ntrials: 10");
  work({"a", "b"});
  std::set<std::string> firsts;
  std::set<PairId> pairs;
  for (const std::string agent : {"a", "b"}) {
    std::vector<Result> own = results;
    std::erase_if(own, [&](const Result& result) { return result.machine_name != agent; });
    for (size_t i = 0; i < own.size(); i += 2) {
      EXPECT_EQ(own[i].job.pair_id, own.at(i + 1).job.pair_id);
      EXPECT_EQ(own[i].params.at("batch"), own[i + 1].params.at("batch"));
      firsts.insert(own[i].params.at("precision").text());
      pairs.insert(own[i].job.pair_id);
    }
  }
  EXPECT_EQ(firsts.size(), 2);
  EXPECT_EQ(pairs.size(), 20);
}

TEST_F(Scheduling, AnInterruptedGroupIsUnpaired) {
  hello(fake_agent("a"));
  submit(command_sweep(3, "trials: 1\npair_on: x"));
  report("a", next("a"));
  note(scheduler.on_goodbye({"a"}, now));
  hello(fake_agent("b"));
  work({"b"});
  ASSERT_EQ(results.size(), 3);
  EXPECT_TRUE(results[1].job.pair_id.empty() && results[2].job.pair_id.empty());
}

TEST_F(Scheduling, SweepsTakeTurnsAndARunKeepsToItsOwnAgent) {
  Submission own = submission_from(command_sweep(2, "trials: 1"), "cccccccccccc");
  own.run_key = "key";
  AgentProfile local = fake_agent("local");
  local.only_sweep = own.id;
  submit(own);
  submit(submission_from(command_sweep(2, "trials: 1"), "aaaaaaaaaaaa"));
  submit(submission_from(command_sweep(2, "trials: 1"), "bbbbbbbbbbbb"));
  hello(fake_agent("fleet"));
  hello(local);
  work({"fleet"});
  work({"local"});
  std::string order;
  for (const Result& result : results)
    order += result.job.sweep_id.text.substr(0, 1) + result.machine_name->substr(0, 1) + " ";
  EXPECT_EQ(order, "af bf af bf cl cl ");
}

TEST_F(Scheduling, EachGpuOfAMachineIsASlot) {
  AgentProfile box = fake_agent("box", fake_hardware(Device::cuda, "GPU"));
  box.slots.resize(3, box.slots[0]);
  hello(box);
  submit(command_sweep(5, "trials: 1"));
  EXPECT_EQ(assigned["box"].size(), 3);
}

TEST_F(Scheduling, EqualsShareTimeAndAHigherPriorityGoesFirst) {
  hello(fake_agent("a"));
  submit(submission_from(command_sweep(100, "name: slow"), "aaaaaaaaaaaa"));
  std::map<std::string, int> jobs;
  const auto run_for = [&](Seconds time) {
    jobs.clear();
    for (const Seconds end = now + time; now < end;) {
      const std::string name = assigned["a"].at(0).identity.sweep_name;
      pass(name == "slow" ? 10 : 1, {"a"});
      report("a", next("a"));
      ++jobs[name];
    }
  };
  run_for(500);
  submit(submission_from(command_sweep(100, "name: quick"), "bbbbbbbbbbbb"));
  run_for(200);
  EXPECT_NEAR(jobs["slow"], 10, 1);
  EXPECT_NEAR(jobs["quick"], 100, 10);
  submit(submission_from(command_sweep(100, "name: urgent\npriority: 1"), "cccccccccccc"));
  run_for(100);
  EXPECT_GE(jobs["urgent"], 90);
  submit(submission_from(command_sweep(1, "priority: -1"), "dddddddddddd"));
  EXPECT_EQ(outlook.waiting, "its machines are busy with urgent, which has a higher priority");
}

TEST_F(Scheduling, UntilLeavesWholeRoundsAndStopsWhatIsRunning) {
  hello(fake_agent("a"));
  const Submission submission = submission_from(command_sweep(4, "trials: 10"));
  scheduler.set_wall_clock(now);
  note(scheduler.on_sweep({submission, plan_of(submission), now, {.until = now + 21}}, now));
  EXPECT_EQ(assigned["a"].at(0).time_left, 21);
  for (int job = 0; job < 10; ++job) {
    pass(2, {"a"});
    report("a", next("a"));
  }
  pass(1, {"a"});
  std::map<int, int> ran;
  for (const Result& result : results) ran[result.job.trial] += static_cast<int>(result.status == Status::ok);
  EXPECT_THAT((std::array{ran[1], ran[2], ran[3], ran[4]}), ElementsAre(4, 4, 2, 0));
  EXPECT_EQ(tally().at("the sweep's time was up (--until)"), 30);
  EXPECT_THAT(aborted, ElementsAre("a"));
  EXPECT_EQ(finished, 1);
}

TEST_F(Scheduling, CancellingAVastSweepRecordsOnlySoMany) {
  hello(fake_agent("a"));
  submit(command_sweep(1000, "trials: 1000"));
  note(scheduler.on_cancel({"0123456789ab"}, now));
  EXPECT_EQ(results.size(), Scheduler::kMostUnreached + 1);
  EXPECT_EQ(outlook.total, results.size());
  EXPECT_EQ(dropped, 1'000'000 - results.size());
  EXPECT_EQ(finished, 1);
}

TEST_F(Scheduling, APausedSweepFinishesItsPairAndThenSkipsNothing) {
  hello(fake_agent("a"));
  submit(command_sweep(2, "trials: 2\npair_on: x\nrun_on: {wait: 10s}"));
  note(scheduler.on_controls({"0123456789ab"}, {.paused = true}, now));
  work({"a"});
  pass(200);
  EXPECT_EQ(tally(), (Tally{{"a", 2}}));
  note(scheduler.on_controls({"0123456789ab"}, {}, now));
  pass(9);
  hello(fake_agent("a"));
  work({"a"});
  EXPECT_EQ(tally(), (Tally{{"a", 4}}));
}

TEST_F(Scheduling, AJobThatKillsThreeAgentsEndsFailed) {
  AgentProfile agent = fake_agent("a");
  hello(agent);
  submit(command_sweep(1, "trials: 1"));
  for (int time = 0; time < 5; ++time) {
    // Neither being cut off nor leaving in good order counts.
    pass(kDefaultLease + 1);
    hello(agent);
    note(scheduler.on_goodbye({"a"}, now));
    agent.incarnation += "'";
    hello(agent);
  }
  for (int death = 0; death < 2; ++death) {
    agent.incarnation += "'";
    hello(agent);
  }
  EXPECT_TRUE(results.empty());
  pass(kDefaultLease + 1);
  EXPECT_EQ(results.at(0).status, Status::failed);
  EXPECT_THAT(results.at(0).error.value(), HasSubstr("3 times"));
  EXPECT_EQ(finished, 1);
}

TEST_F(Scheduling, AnAgentThatFailsEverythingIsSetAsideAndTriedAgainLater) {
  broken = {"bad"};
  hello(fake_agent("bad"));
  hello(fake_agent("good"));
  submit(command_sweep(50, "trials: 1"));
  work({"bad"});
  EXPECT_EQ(tally(), (Tally{{"bad", FailureStreaks::kLongEnough}}));
  EXPECT_EQ(standing["bad"], (AgentCondition{AgentCondition::State::set_aside,
                                             "none of its last 5 jobs of s ended ok; failed: no driver"}));
  broken.clear();
  pass(61, {"bad", "good"});
  work({"bad"});
  EXPECT_EQ(tally(), (Tally{{"bad", 49}}));
  EXPECT_EQ(standing["bad"], AgentCondition{});
}

TEST_F(Scheduling, ASweepThatFailsEverywhereStillEnds) {
  broken = {"a", "b"};
  hello(fake_agent("a"));
  hello(fake_agent("b"));
  submit(command_sweep(30, "trials: 1"));
  work({"a", "b"});
  EXPECT_EQ(finished, 1);
}

TEST_F(Scheduling, APausedAgentHandsItsJobBackAndIsWaitedFor) {
  hello(fake_agent("a"));
  submit(command_sweep(1, "trials: 1\nrun_on: {wait: 5s}"));
  next("a");
  told["a"] = {AgentCondition::State::paused, "the disk is full"};
  pass(100, {"a"});
  EXPECT_EQ(outlook.waiting, "a: the disk is full");
  EXPECT_TRUE(assigned["a"].empty());
  told.clear();
  pass(1, {"a"});
  work({"a"});
  EXPECT_EQ(tally(), (Tally{{"a", 1}}));
}

TEST_F(Scheduling, NeitherAnotherStatusNorAnotherSweepsSuccessHidesABrokenAgent) {
  broken = {"bad"};
  failure = Status::unsupported;
  hello(fake_agent("bad"));
  hello(fake_agent("good"));
  submit(command_sweep(50, "trials: 1"));
  submit(submission_from(command_sweep(50, "name: other\ntrials: 1"), "bbbbbbbbbbbb"));
  work({"bad"});
  EXPECT_EQ(std::ranges::count(results, Status::unsupported, &Result::status), FailureStreaks::kLongEnough);
  EXPECT_EQ(std::ranges::count(results, Status::ok, &Result::status), 50);
}

TEST_F(Scheduling, AJobThatKillsItsAgentDoesNotTakeItsNeighboursWithIt) {
  AgentProfile box = fake_agent("box");
  box.slots.resize(4, box.slots[0]);
  hello(box);
  submit(command_sweep(4, "trials: 1"));
  while (!assigned["box"].empty()) {
    if (std::ranges::any_of(assigned["box"], [](const Job& job) { return job.params.at("x") == Value(1); })) {
      assigned.clear();
      box.incarnation += "'";
      hello(box);
    } else {
      report("box", next("box"));
    }
  }
  EXPECT_EQ(results.size(), 4);
  EXPECT_EQ(tally().at("box"), 3);
}

}  // namespace nightbench
