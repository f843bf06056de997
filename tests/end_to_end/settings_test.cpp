#include "tests/support/program.h"

namespace nightbench {

class Configuring : public EndToEnd {
 protected:
  // What `slurm` would pass on shows which value won.
  Ended shown(const std::string& config, std::vector<std::string> environment = {},
              std::vector<std::string> flags = {}) const {
    write("etc/c.yaml", config);
    environment.emplace_back("NIGHTBENCH_CONFIG=etc/c.yaml");
    flags.insert(flags.begin(), {"slurm", "--dry-run"});
    return start(flags, environment)->wait();
  }
};

TEST_F(Configuring, AFlagBeatsTheEnvironmentWhichBeatsTheFile) {
  const std::string config = "slurm: {partition: filed, allow-commands: true, tag: [a, b], cache-dir: big}";
  EXPECT_THAT(shown(config).out, AllOf(HasSubstr("--partition=filed"), HasSubstr("--allow-commands"),
                                       HasSubstr("--tag=a --tag=b"), HasSubstr("/etc/big ")));
  const std::vector<std::string> environment = {
      "NIGHTBENCH_SLURM_PARTITION=exported", "NIGHTBENCH_SLURM_TAG=c,d",
      "NIGHTBENCH_SLURM_ALLOW_COMMANDS=false", "NIGHTBENCH_CACHE_DIR=/other"};
  EXPECT_THAT(
      shown(config, environment).out,
      AllOf(HasSubstr("--partition=exported"), Not(HasSubstr("--allow-commands")), Not(HasSubstr("--tag=a")),
            HasSubstr("--tag=c --tag=d"), HasSubstr("--cache-dir=/other")));
  EXPECT_THAT(shown(config, environment, {"--partition", "typed"}).out, HasSubstr("--partition=typed"));
}

TEST_F(Configuring, AFileIsReadAsEditorsSaveIt) {
  EXPECT_THAT(shown("\xEF\xBB\xBFversion: 1\r\nagent:\r\nslurm:\r\n  agents: 3 # all\r\n").out,
              HasSubstr("--array=1-3 "));
  EXPECT_EQ(shown("# nothing yet\n").code, 0);
}

TEST_F(Configuring, AMistakeIsNamedWithItsPlace) {
  for (const auto& [config, message] : std::map<std::string, std::string>{
           {"agent:\n  tags: [a]", "c.yaml:2:3: agent has no setting 'tags'; did you mean 'tag'?"},
           {"agnet: {}", "c.yaml:1:1: unknown key 'agnet'"},
           {"agent: {join: x}", "no setting 'join'"},
           {"agent: {allow-commands: no thanks}", "c.yaml:1:9: expected true or false"},
           {"slurm: {cpus: [1, 2]}", "cpus takes a single value"},
           {"slurm:\n  agents: many", "c.yaml:2:3: --agents"},
           {"version: 2\nlater: 1", "upgrade nightbench"}}) {
    const Ended ended = shown(config);
    EXPECT_EQ(ended.code, 2) << config;
    EXPECT_THAT(ended.err, HasSubstr(message));
  }
  EXPECT_THAT(shown("", {"NIGHTBENCH_SLURM_TIME_LIMIT=soon"}).err,
              HasSubstr("NIGHTBENCH_SLURM_TIME_LIMIT: --time-limit"));
}

TEST_F(Configuring, TheFileNamesTheDatabaseAndWhatTheCoordinatorRequires) {
  EXPECT_THAT(nightbench({"coordinator"}).err, HasSubstr("--listen is required"));
  write("nightbench/config.yaml", "db: filed.db\ncoordinator: {listen: 'tcp://127.0.0.1:0'}");
  const Program coordinator(path(""), {"coordinator"}, {"XDG_CONFIG_HOME=" + path("").native()});
  EXPECT_TRUE(coordinator.says("nightbench/filed.db; agents reach it")) << coordinator.err();
}

}  // namespace nightbench
