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

}  // namespace nightbench
