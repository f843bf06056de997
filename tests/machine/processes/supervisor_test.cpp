#include <csignal>
#include <cstring>

#include "base/folders.h"
#include "machine/processes/process.h"
#include "tests/agent/running.h"

namespace nightbench {

class Supervising : public Running {
 protected:
  ProcessOutcome sh(const std::string& script,
                    const std::map<std::string, std::string>& environment = {}) const {
    return run_process({{"/bin/sh", "-c", script}, folder.path(), "/dev/null", environment, 60}, cancel);
  }
  std::string supervisor() const { return std::string(trim(sh("echo $PPID").log)); }
};

TEST_F(Supervising, OneSupervisorServesJobAfterJobAndNoneSeesAnythingOfTheLast) {
  const std::string first = supervisor();
  const std::string descriptors = sh("ls /dev/fd").log;
  const ProcessOutcome busy =
      sh("i=0; while [ $i -lt 50000 ]; do i=$((i+1)); done; echo $OWN; exit 3", {{"OWN", "1"}});
  const ProcessOutcome next = sh("echo \"[$OWN]\"");
  EXPECT_EQ(busy.log + next.log, "1\n[]\n");
  EXPECT_EQ(std::pair(busy.report.code, next.report.code), std::pair(3, 0));
  EXPECT_LT(next.report.cpu_seconds, busy.report.cpu_seconds);
  EXPECT_EQ(sh("ls /dev/fd").log, descriptors);
  EXPECT_EQ(supervisor(), first);
}

TEST_F(Supervising, OneThatHasGrownOnALongLogIsNotUsedAgain) {
  const std::string first = supervisor();
  EXPECT_EQ(sh("head -c 100000 /dev/zero | tr '\\0' x").log.size(), 100'000);
  EXPECT_NE(supervisor(), first);
}

TEST_F(Supervising, OneThatIsToldToStopBetweenJobsCostsTheNextNothing) {
  ::kill(std::stoi(supervisor()), SIGTERM);
  EXPECT_EQ(sh("echo ran").log, "ran\n");
}

TEST_F(Supervising, AProgramIsLookedForOnTheJobsOwnPath) {
  write_file_durably(folder.path() / "own-tool", "#!/bin/sh\necho found\n", 0755);
  EXPECT_EQ(run_process({{"own-tool"}, "/", "/dev/null", {{"PATH", folder.path()}}, 60}, cancel).log,
            "found\n");
}

TEST_F(Supervising, EachJobGetsAnEmptyFolderOfANewName) {
  const std::string look = "cd \"$(dirname \"$NIGHTBENCH_EVENTS\")\"; pwd; ls -A; ";
  std::set<std::string> names;
  for (const char* deed : {"true", "touch .left", "echo '{}' >> job.json", "true"}) {
    const std::vector<std::string> lines = split(trim(run(shell(look + deed)).log), '\n');
#ifdef __linux__
    EXPECT_THAT(lines, ElementsAre(testing::_, "events.jsonl")) << deed;
#else
    EXPECT_THAT(lines, ElementsAre(testing::_, "events.jsonl", "job.json")) << deed;
#endif
    EXPECT_TRUE(names.insert(lines.front()).second);
    EXPECT_FALSE(std::filesystem::exists(lines.front()));
  }
}

}  // namespace nightbench
