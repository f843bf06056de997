#include "agent/agent_logic.h"

#include "tests/support/expect.h"
#include "tests/support/fixtures.h"

namespace nightbench {

class AgentRules : public testing::Test {
 protected:
  AgentRules() {
    logic.on_message(message::Welcome{}, 0);
    assign.job.identity = {.id = {"00000000000000aa"}, .attempt = 2};
  }

  AgentLogic logic{fake_agent("a"), {}, 0};
  message::Assign assign;
};

TEST_F(AgentRules, AnAbortOfAnEarlierAttemptLeavesALaterOneRunning) {
  EXPECT_EQ(logic.on_message(assign, 0).start.size(), 1);
  EXPECT_THAT(logic.on_message(message::Abort{assign.job.identity.id, 1}, 0).cancel, testing::IsEmpty());
  EXPECT_THAT(logic.on_message(message::Abort{assign.job.identity.id, 2}, 0).cancel, ElementsAre(0));
}

TEST_F(AgentRules, AJobOnSeveralGpusWaitsUntilACancelledOneHasLeftThem) {
  AgentLogic gpus(fake_gpu_agent("a", 2), {}, 0);
  gpus.on_message(message::Welcome{}, 0);
  assign.slot = 1;
  gpus.on_message(assign, 0);
  gpus.on_message(message::Abort{assign.job.identity.id, 2}, 0);
  const message::Assign large{0, {.identity = {.id = {"00000000000000bb"}}, .gpu_slots = {0, 1}}};
  EXPECT_THAT(gpus.on_message(large, 0).start, testing::IsEmpty());
  EXPECT_EQ(gpus.on_job_ended(1, false, 0).start.size(), 1);
}

TEST_F(AgentRules, AJobStopsAtItsSweepsEndWithNoCoordinator) {
  assign.job.time_left = 500;
  logic.on_message(assign, 0);
  EXPECT_THAT(logic.on_tick(499).cancel, testing::IsEmpty());
  EXPECT_THAT(logic.on_tick(500).cancel, ElementsAre(0));
}

TEST_F(AgentRules, ADrainingAgentHandsBackWhatItIsGiven) {
  logic.on_condition({AgentCondition::State::draining, ""}, 0);
  const AgentActions actions = logic.on_message(assign, 0);
  EXPECT_THAT(actions.start, testing::IsEmpty());
  EXPECT_THAT(std::get<message::Heartbeat>(actions.send.at(0)).held, testing::IsEmpty());
}

class AgentBatches : public AgentRules {
 protected:
  AgentBatches() {
    for (const char* id : {"00000000000000cc", "00000000000000bb"})
      assign.followers.push_back({.identity = {.id = {id}, .attempt = 1}});
    assign.batch_window = 0.2;
    logic.on_message(assign, 0);
  }
  static size_t returned_by(const AgentActions& actions) {
    return std::get<message::Heartbeat>(actions.send.at(0)).returned.size();
  }
};

TEST_F(AgentBatches, NothingIsSentUntilTheLastJobHasEnded) {
  for (const Job& follower : assign.followers) {
    const AgentActions actions = logic.on_job_ended(0, true, 0.01);
    EXPECT_EQ(actions.start.at(0).job.identity.id, follower.identity.id);
    EXPECT_TRUE(actions.send.empty() && actions.deliver.empty() && logic.on_tick(0.02).deliver.empty());
  }
  const AgentActions last = logic.on_job_ended(0, true, 0.03);
  EXPECT_THAT(last.deliver, ElementsAre(assign.job.identity.id, assign.followers[0].identity.id,
                                        assign.followers[1].identity.id));
  EXPECT_TRUE(last.send.empty() && last.start.empty());
}

TEST_F(AgentBatches, TheRestIsReturnedAfterAFailureARecallOrTheWindow) {
  AgentLogic failed = logic;
  AgentLogic recalled = logic;
  recalled.on_message(message::Recall{}, 0);
  for (const AgentActions& actions :
       {failed.on_job_ended(0, true, 0.01, false), recalled.on_job_ended(0, true, 0.01),
        logic.on_job_ended(0, true, 0.21)}) {
    EXPECT_THAT(actions.start, testing::IsEmpty());
    EXPECT_EQ(actions.deliver.size(), 1);
    EXPECT_EQ(returned_by(actions), 2);
  }
}

TEST_F(AgentBatches, NothingIsSentBesideAJobThatTurnsOutLong) {
  logic.on_job_ended(0, true, 0.01);
  const AgentActions actions = logic.on_tick(2);
  EXPECT_TRUE(actions.deliver.empty() && actions.send.empty() && actions.cancel.empty());
  const AgentActions ended = logic.on_job_ended(0, true, 2.5);
  EXPECT_EQ(ended.deliver.size(), 2);
  EXPECT_EQ(returned_by(ended), 1);
}

TEST_F(AgentBatches, NorIsItAfterAReconnection) {
  logic.on_job_ended(0, true, 0.01);
  const auto hello = std::get<message::Hello>(logic.on_linked(1).send.at(0));
  EXPECT_EQ(hello.beat.held.size(), 2);
  EXPECT_EQ(hello.beat.returned.size(), 1);
  EXPECT_THAT(logic.on_message(message::Welcome{30}, 1).deliver, testing::IsEmpty());
  EXPECT_EQ(logic.on_job_ended(0, true, 2).deliver.size(), 2);
}

TEST_F(AgentBatches, AnAbortedFollowerAndARepeatedAssignmentStartNothing) {
  logic.on_message(message::Abort{assign.followers[0].identity.id, 1}, 0);
  EXPECT_EQ(logic.on_job_ended(0, true, 0.01).start.at(0).job.identity.id, assign.followers[1].identity.id);
  logic.on_message(assign, 0.01);
  EXPECT_THAT(logic.on_job_ended(0, true, 0.02).start, testing::IsEmpty());
}

}  // namespace nightbench
