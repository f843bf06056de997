#include "tests/fleet/fleet.h"

namespace nightbench {
namespace {

class FleetTenure : public Fleet {
 protected:
  std::unique_ptr<Program> agent_with(std::vector<std::string> flags,
                                      const std::vector<std::string>& environment = {}) const {
    flags.insert(flags.begin(), {"agent", "--join", token, "--state-dir", "home", "--allow-commands"});
    return start(flags, environment);
  }
  std::unique_ptr<Program> on_node(const std::string& node) const {
    return agent_with({"--slurm"}, {"SLURM_JOB_ID=1", "SLURMD_NODENAME=" + node, "SLURM_CPUS_ON_NODE=1"});
  }
};

TEST_F(FleetTenure, AnAgentExitsWhenIdleButNotWhileItsSweepIsPaused) {
  submit(gated_sweep(2));
  nightbench({"pause"});
  write("go", "");
  const auto agent = agent_with({"--exit-when-idle", "--idle-for", "1s"});
  ASSERT_TRUE(agent->says("connected to"));
  const Seconds long_enough = steady_now() + 3;
  eventually([&] { return steady_now() > long_enough; });
  nightbench({"resume"});
  const Ended ended = agent->wait();
  EXPECT_EQ(ended.code, 0);
  EXPECT_THAT(ended.err, HasSubstr("has had no job"));
  EXPECT_EQ(status().at("ok"), 2);
}

TEST_F(FleetTenure, AnAgentWhoseTimeIsUpHandsItsJobBack) {
  submit(gated_sweep(1));
  const Ended ended = agent_with({"--time-limit", "3s"})->wait();
  EXPECT_EQ(ended.code, 0);
  EXPECT_THAT(ended.err, HasSubstr("its time is up"));
  write("go", "");
  const auto next = agent_with({});
  EXPECT_EQ(final_status().at("ok"), 1);
}

TEST_F(FleetTenure, UnderSlurmAJobThatIsToldToStopBeforeItsAgentIsNoResult) {
  submit(
      "params: {engine: command, command: [sh, -c, 'echo >> ran; [ -e go ] || kill $(cat agent)']}\ntrials: "
      "1");
  nightbench({"pause"});
  auto first = on_node("n1");
  write("agent", std::to_string(first->pid()));
  ASSERT_TRUE(first->says("connected to"));
  nightbench({"resume"});
  EXPECT_EQ(first->wait().code, 0);
  EXPECT_EQ(status().at("done"), 0);
  write("go", "");
  const auto second = on_node("n2");
  EXPECT_EQ(final_status().at("ok"), 1);
  EXPECT_THAT(rows("SELECT machine_name FROM results"), ElementsAre("n2"));
}

TEST_F(FleetTenure, NodesOfOneImageAndHomeAreSeparateMachinesThatKeepTheirKeys) {
  std::vector<std::unique_ptr<Program>> agents;
  for (const char* node : {"n1", "n1", "n2"}) {
    ASSERT_TRUE(agents.emplace_back(on_node(node))->says("connected to")) << agents.back()->err();
  }
  agents.clear();
  const auto again = on_node("n2");
  ASSERT_TRUE(again->says("connected to"));
  std::set<std::string> machines;
  const Json known = json({"agents"});
  for (const Json& agent : known) machines.insert(agent.at("machine_id").get<std::string>());
  EXPECT_EQ(known.size(), 3);
  EXPECT_EQ(machines.size(), 2);
  EXPECT_THAT(
      agent_with({"--slurm"}, {"SLURM_JOB_ID=1", "SLURMD_NODENAME=n3", "SLURM_JOB_GPUS=0"})->wait().err,
      HasSubstr("none can be used"));
  EXPECT_THAT(agent_with({"--slurm"}, {"SLURM_JOB_ID="})->wait().err, HasSubstr("inside a Slurm job"));
}

}  // namespace
}  // namespace nightbench
