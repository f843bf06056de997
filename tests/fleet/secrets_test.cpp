#include <csignal>

#include "tests/fleet/fleet.h"
#include "tests/support/repository.h"

namespace nightbench {

// Each secret here has "hunter" in it, and the job's script knows only their hashes.
class FleetSecrets : public Fleet {
 protected:
  FleetSecrets() {
    write("job.sh",
          R"(echo "got $HF_TOKEN $2 $OTHER_API_KEY $HANDED_ON"; echo "$HF_TOKEN $2 $HANDED_ON" | cksum >> seen
echo "{\"event\": \"flags\", \"flags\": [], \"reason\": \"$2\"}" >> $NIGHTBENCH_EVENTS; [ ! -e fails ] || { echo "bad key $2"; exit 1; })");
    write("in/s.yaml", fmt::format("{}workdir: ..\n", kSweep));
  }
  static constexpr const char* kSweep = R"(# an old one: hf_hunterAAAABBBBCCCCDDDDEEEE
params:
  engine: command
  command: [sh, job.sh, --api-key, hunter-flag-2, --tokenizer, gpt2]
  env: {HF_TOKEN: hunter-env-1}
  max_tokens: 64
secrets: [HANDED_ON]
trials: 1
reruns: 0
)";
  // Of "hunter-env-1 hunter-flag-2 hunter-agent-3".
  static constexpr const char* kAllThree = "3957815630 42\n";

  // Everything that commands say, and every file but the sweep's own.
  void expect_no_trace(std::string said) const {
    for (const std::vector<std::string>& command :
         std::vector<std::vector<std::string>>{{"query", "--format", "json"},
                                               {"show", "last"},
                                               {"logs"},
                                               {"report"},
                                               {"export", "--as", "csv"},
                                               {"export", "--as", "jsonl"},
                                               {"bundle", "sweep=last"},
                                               {"plan", "in/s.yaml"},
                                               {"status", "last", "--summary"}}) {
      const Ended ended = nightbench(command);
      EXPECT_EQ(ended.code, 0) << ended.err;
      said += ended.out + ended.err;
    }
    EXPECT_THAT(said + coordinator->err(), AllOf(Not(HasSubstr("hunter")), HasSubstr("***"),
                                                 HasSubstr("gpt2"), HasSubstr("\"max_tokens\":64")));
    for (const auto& file : std::filesystem::recursive_directory_iterator(path(""))) {
      if (!file.is_regular_file() || file.path() == path("in/s.yaml")) continue;
      EXPECT_EQ(try_read_file(file).value_or("").find("hunter"), std::string::npos) << file;
    }
  }
  std::unique_ptr<Program> trusting_agent() const {
    return start({"agent", "--join", token, "--state-dir", "b", "--allow-commands", "--secret", "HANDED_ON"},
                 inherited);
  }

  const std::vector<std::string> inherited = {"OTHER_API_KEY=hunter-inherited-4", "HANDED_ON=hunter-agent-3"};
};

TEST_F(FleetSecrets, UnderRunTheyReachTheJobAndNothingElse) {
  EXPECT_THAT(nightbench({"run", "in/s.yaml"}).err,
              HasSubstr("lists HANDED_ON under secrets, and that variable is not set"));
  write("fails", "");
  const Ended failed = start({"run", "in/s.yaml"}, inherited)->wait();
  EXPECT_THAT(failed.err, HasSubstr("bad key ***"));
  std::filesystem::remove(path("fails"));
  const Ended retried = start({"retry"}, inherited)->wait();
  const Ended again = start({"reproduce", "last", "--trials", "1"}, inherited)->wait();
  EXPECT_EQ(read("seen"), fmt::format("{0}{0}{0}", kAllThree)) << retried.err << again.err;
  expect_no_trace(failed.out + failed.err + retried.out + retried.err + again.out + again.err);
}

TEST_F(FleetSecrets, ASweepWaitsForAnAgentThatAllowsItsSecretAndOutlivesARestart) {
  const auto wary = join_agent("a", token, inherited);
  const Ended submitted = nightbench({"submit", "in/s.yaml"});
  EXPECT_THAT(submitted.err, HasSubstr("--secret HANDED_ON"));
  restart_coordinator();
  const auto agent = trusting_agent();
  final_status();
  EXPECT_EQ(read("seen"), kAllThree);
  EXPECT_TRUE(eventually([&] { return std::filesystem::is_empty(path("r.db-state/secrets")); }));
  expect_no_trace(submitted.err + agent->err());
}

TEST_F(FleetSecrets, ARetrySaysWhichSecretItNeeds) {
  const auto agent = trusting_agent();
  write("in/s.yaml",
        "params: {engine: command, command: [sh, -c, 'echo $DB_PASSWORD | wc -c >> ../seen; "
        "false']}\ntrials: 1");
  nightbench({"submit", "in/s.yaml", "--set", "env.DB_PASSWORD=hunter2", "--wait"});
  const Ended refused = nightbench({"retry"});
  EXPECT_EQ(refused.code, 2);
  EXPECT_THAT(refused.err, HasSubstr("had a secret in DB_PASSWORD"));
  nightbench({"retry", "--sweep-file", "in/s.yaml", "--set", "env.DB_PASSWORD=hunter2", "--wait"});
  EXPECT_THAT(read("seen"), testing::MatchesRegex(" *8\n *8\n"));
}

TEST_F(FleetSecrets, APasswordInARepoIsUsedAndNotKept) {
  ScratchRepository(path("in/repo")).commit({{"a", ""}});
  write("in/s.yaml",
        "params: {engine: command, repo: 'https://me:hunter-url-5@git.invalid/r', command: [echo, gpt2], "
        "max_tokens: 64}\ntrials: 1");
  // Git goes to the folder only if it is given the whole address.
  const std::vector<std::string> redirected = {
      "GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=url." + path("in/repo").native() + ".insteadOf",
      "GIT_CONFIG_VALUE_0=https://me:hunter-url-5@git.invalid/r", "GIT_ALLOW_PROTOCOL=file",
      "NIGHTBENCH_CACHE_DIR=" + path("cache").native()};
  const Ended ended = start({"run", "in/s.yaml"}, redirected)->wait();
  EXPECT_EQ(ended.code, 0) << ended.err;
  write("in/s.yaml", kSweep);
  expect_no_trace(ended.out + ended.err);
}

TEST_F(FleetSecrets, OneInAnImportedFileIsNotStored) {
  write(
      "stdin",
      R"({"results": [{"command": "bench --api-key hunter-import-6", "mean": 1, "times": [1], "exit_codes": [0]}]})");
  EXPECT_THAT(nightbench({"import", "-"}).err, HasSubstr("has a secret"));
  EXPECT_THAT(rows("SELECT instr(params || CAST(content AS TEXT), 'hunter') FROM results, imports"),
              ElementsAre("0"));
}

}  // namespace nightbench
