#include "tests/coordinator/scheduling/scheduling.h"

namespace nightbench {

class Batches : public Scheduling {
 protected:
  void take(const Actions& actions) {
    for (const Outgoing& outgoing : actions.messages) {
      if (const auto* assign = std::get_if<message::Assign>(&outgoing.message)) given.push_back(*assign);
      recalls += static_cast<int>(std::holds_alternative<message::Recall>(outgoing.message));
    }
    note(actions);
  }
  void begin(const std::string& yaml, bool takes_batches = true) {
    scheduler = Scheduler();
    given.clear();
    const Submission submission = submission_from(yaml);
    sweep = submission.id;
    submit(submission);
    take(scheduler.on_hello({"a"}, {fake_agent("a"), {.takes_batches = takes_batches}}, now));
  }
  void end(const Job& job) {
    Result result = result_for(job, status, std::nullopt);
    result.started_at = iso_time(1e9);
    result.finished_at = iso_time(1e9 + took);
    take(scheduler.on_report({"a"}, {job.identity.id, to_record(result), ""}, now));
  }
  // Runs the newest assignment, and returns how many jobs it had.
  size_t run_one() {
    const message::Assign assign = given.back();
    for (const Job& job : assign.followers) end(job);
    end(assign.job);
    return 1 + assign.followers.size();
  }
  std::vector<size_t> sizes() {
    std::vector<size_t> all;
    while (scheduler.has(sweep)) all.push_back(run_one());
    return all;
  }
  message::Assign first_batch() {
    begin(command_sweep(2, "trials: 40"));
    while (given.back().followers.empty()) run_one();
    return given.back();
  }

  SweepId sweep;
  std::vector<message::Assign> given;
  int recalls = 0;
  Seconds took = 0.001;
  Status status = Status::ok;
};

TEST_F(Batches, BeginOnceAPointIsKnownToBeBriefAndShrinkTowardsTheEnd) {
  begin(command_sweep(2, "trials: 44"));
  EXPECT_THAT(sizes(), ElementsAre(1, 1, 32, 27, 14, 7, 3, 2, 1));
  EXPECT_EQ(results.size(), 88);
  took = 0.015;
  begin(command_sweep(2, "trials: 30"));
  EXPECT_EQ(std::ranges::max(sizes()), 6);
}

TEST_F(Batches, NeverHoldPairsAdaptiveTrialsLongJobsOrFailures) {
  const auto expect_none = [&](const char* keys, bool takes_batches = true) {
    begin(command_sweep(2, keys), takes_batches);
    EXPECT_THAT(sizes(), testing::Each(1)) << keys;
  };
  expect_none("trials: 20", false);
  expect_none("trials: 20\npair_on: x");
  expect_none("trials: {min: 10, max: 20}");
  took = 0.03;
  expect_none("trials: 20");
  took = 0.001;
  status = Status::failed;
  expect_none("trials: 20");
}

TEST_F(Batches, TheTimeOfAJobThatTurnsOutLongCountsAgainstItsOwnPoint) {
  const message::Assign batch = first_batch();
  const auto slow = std::ranges::find_if(
      batch.followers, [&](const Job& job) { return job.identity.point_id != batch.job.identity.point_id; });
  now += 20;
  end(batch.job);
  std::for_each(batch.followers.begin(), slow, [&](const Job& job) { end(job); });
  took = 20;
  end(*slow);
  given.clear();
  take(scheduler.on_hello({"b"}, {fake_agent("b"), {.time_left = 15, .time_limit = 100}}, now));
  EXPECT_THAT(given, testing::IsEmpty());
  take(scheduler.on_hello({"c"}, {fake_agent("c"), {.time_left = 30, .time_limit = 100}}, now));
  EXPECT_EQ(given.at(0).job.identity.point_id, slow->identity.point_id);
}

TEST_F(Batches, APauseANewSweepAndACancelRecallThem) {
  const message::Assign batch = first_batch();
  take(scheduler.on_controls(sweep, {.paused = true}, now));
  EXPECT_EQ(recalls, 1);
  const Submission urgent = submission_from(command_sweep(1, "priority: 1"), "bbbbbbbbbbbb");
  take(scheduler.on_sweep({urgent, plan_of(urgent), now}, now));
  EXPECT_EQ(recalls, 2);
  take(scheduler.on_cancel(sweep, now));
  EXPECT_EQ(recalls, 3);
  EXPECT_EQ(aborted.size(), 1 + batch.followers.size());
  EXPECT_EQ(given.back().job.identity.sweep_id, urgent.id);
}

TEST_F(Batches, NoJobOfOneIsBlamedForItsAgentsDeath) {
  const size_t jobs = 1 + first_batch().followers.size();
  size_t released = 0;
  const Actions actions = scheduler.on_tick(now + 1000);
  for (const Write& write : actions.writes) {
    const auto* record = std::get_if<JobRecord>(&write);
    if (record == nullptr || record->state != JobRecord::State::released) continue;
    ++released;
    EXPECT_THAT(record->lost_incarnations, testing::IsEmpty());
  }
  EXPECT_EQ(released, jobs);
}

TEST_F(Batches, AReturnedFollowerRunsAloneAndTheSlotWaitsForOneThatHasStarted) {
  const message::Assign batch = first_batch();
  const size_t assignments = given.size();
  message::Heartbeat beat{.takes_batches = true};
  for (size_t index = 1; index < batch.followers.size(); ++index)
    beat.returned.push_back({batch.followers[index].identity.id, 0, 1});
  take(scheduler.on_heartbeat({"a"}, beat, now));
  end(batch.job);
  EXPECT_EQ(given.size(), assignments);
  end(batch.followers[0]);
  EXPECT_EQ(given.back().job.identity.id, batch.followers[1].identity.id);
  EXPECT_THAT(given.back().followers, testing::IsEmpty());
  // The same heartbeat again speaks of the first attempt.
  take(scheduler.on_heartbeat({"a"}, beat, now));
  take(scheduler.on_tick(now));
  EXPECT_EQ(given.size(), assignments + 1);
  sizes();
  EXPECT_EQ(results.size(), 80);
}

}  // namespace nightbench
