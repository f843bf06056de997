#include "agent/spool/spool.h"

#include "base/digest.h"
#include "machine/probe.h"
#include "tests/support/expect.h"

namespace nightbench {

TEST(Spool, GivesAResultBackWholeOrSetsItAside) {
  const ScratchFolder folder;
  const JobId job{"00000000000000aa"};
  const Path file = folder.path() / "00000000000000aa.result";
  Spool(folder.path(), folder.path() / "trays").put({job, "{\"a\":1}", "log\n"}, 0);
  const Spool spool(folder.path(), folder.path() / "trays");
  EXPECT_EQ(spool.jobs(), std::vector{job});
  EXPECT_EQ(spool.get(job).value().record, "{\"a\":1}");
  const std::string whole = read_file(file, 1000);
  for (size_t at = 0; at < whole.size(); ++at) {
    std::string flipped = whole;
    flipped[at] ^= 2;
    for (const std::string& damaged : {whole.substr(0, at), flipped}) {
      write_file(file, damaged);
      ASSERT_FALSE(spool.get(job)) << damaged;
      ASSERT_TRUE(spool.jobs().empty());
    }
  }
}

TEST(Spool, LeavesANewerFormatAloneAndStaysInItsFolder) {
  const ScratchFolder folder;
  Spool spool(folder.path(), folder.path() / "trays");
  write_file(folder.path() / "00000000000000aa.result", "nightbench-spool 2 " + sha256("2body") + "\nbody");
  EXPECT_THAT(error_of([&] { spool.get({"00000000000000aa"}); }), HasSubstr("upgrade"));
  EXPECT_EQ(spool.jobs().size(), 1);
  EXPECT_THAT(error_of([&] { spool.put({{"../elsewhere"}, "", ""}, 0); }), HasSubstr("not a job's id"));
}

// A copy of the folders is what a kill would leave.
class Spooling : public testing::Test {
 protected:
  std::vector<std::string> records_after_a_kill(
      const std::function<void(const Path&)>& damage_journal = {}) const {
    const ScratchFolder copy;
    std::filesystem::copy(folder.path(), copy.path(), std::filesystem::copy_options::recursive);
    if (damage_journal) damage_journal(*std::filesystem::directory_iterator(copy.path() / "trays"));
    const Spool restarted(copy.path() / "spool", copy.path() / "trays");
    std::vector<std::string> records;
    for (const JobId& job : restarted.jobs()) records.push_back(restarted.get(job).value().record);
    return records;
  }

  ScratchFolder folder;
  Spool spool{folder.path() / "spool", folder.path() / "trays"};
  const JobId first{"00000000000000aa"}, second{"00000000000000bb"}, third{"00000000000000cc"};
};

TEST_F(Spooling, AResultIsOnDiskFromThePutUntilItIsRemoved) {
  const std::string large(Journal::kSize, 'x');
  spool.put({first, "a longer one", ""}, 0);
  spool.put({second, "two", ""}, 0);
  EXPECT_THAT(records_after_a_kill(), ElementsAre("a longer one", "two"));
  spool.remove(first);
  EXPECT_THAT(records_after_a_kill(), ElementsAre("two"));
  spool.put({third, "3", ""}, 0);
  spool.put({first, large, ""}, 0);
  EXPECT_THAT(records_after_a_kill(), ElementsAre(large, "two", "3"));
  EXPECT_EQ(std::distance(std::filesystem::directory_iterator(folder.path() / "trays"), {}), 2);
}

TEST_F(Spooling, AResultThatIsNotAcknowledgedSoonGetsItsFileAndLeavesItsTray) {
  spool.put({first, "one", ""}, 10);
  spool.flush(10);
  EXPECT_THAT(spool.jobs(), ElementsAre());
  spool.flush(11);
  EXPECT_THAT(spool.jobs(), ElementsAre(first));
  spool.remove(first);
  EXPECT_THAT(records_after_a_kill(), ElementsAre());
}

TEST_F(Spooling, AJournalThatWasHalfWrittenOverGivesNoResult) {
  spool.put({first, "old", ""}, 0);
  const std::string old =
      read_file(*std::filesystem::directory_iterator(folder.path() / "trays"), Journal::kSize);
  spool.remove(first);
  spool.put({second, "new", ""}, 0);
  EXPECT_THAT(records_after_a_kill([&](const Path& journal) {
                write_file(journal, read_file(journal, Journal::kSize).substr(0, 90) + old.substr(90));
              }),
              ElementsAre());
}

#ifdef __linux__
TEST(Probe, TellsCpusApartThatShareAName) {
  const ScratchFolder root;
  make_folders(root.path() / "proc");
  write_file(root.path() / "proc/meminfo", "MemTotal: 8000 kB\n");
  const auto cpu = [&](const std::string& info) {
    write_file(root.path() / "proc/cpuinfo", info);
    return probe_cpu(root.path()).cpu;
  };
  EXPECT_EQ(cpu("cpu family\t: 6\nmodel\t\t: 85\nmodel name\t: Some CPU 9000\n"), "Some CPU 9000");
  EXPECT_EQ(cpu("cpu family\t: 25\nmodel name\t: Some CPU\nmodel\t\t: 17\n"),
            "Some CPU (family 25, model 17)");
  EXPECT_EQ(cpu("CPU implementer\t: 0x41\nCPU part\t: 0xd0c\n"), "Arm 0x41 0xd0c");
}

TEST(Probe, AMachineWithNoIdKeepsTheOneItIsGiven) {
  const ScratchFolder root;
  const ScratchFolder other;
  const MachineId first = probe_machine_id(root.path());
  EXPECT_EQ(probe_machine_id(root.path()), first);
  EXPECT_NE(probe_machine_id(other.path()), first);
}
#endif

}  // namespace nightbench
