#include <sys/stat.h>
#include <csignal>

#include "storage/database.h"
#include "storage/sqlite.h"
#include "tests/support/program.h"

namespace nightbench {

// Nothing that a user does to the files in the ordinary way loses a result.
class Files : public EndToEnd {
 protected:
  void run_trials(int trials) const {
    const Ended ended =
        run(fmt::format("params: {{engine: command, command: ['true']}}\ntrials: {}", trials));
    ASSERT_EQ(ended.code, 0) << ended.err;
  }
  // It is killed during its third job, which leaves the log behind.
  void crash_a_run() const {
    write("c.yaml",
          "params: {engine: command, command: [sh, -c, 'echo >> ran; [ $(wc -l < ran) -lt 3 ] || sleep "
          "100']}\ntrials: 3\nreruns: 0");
    const auto running = start({"run", "c.yaml"});
    ASSERT_TRUE(eventually([&] { return read("ran").size() == 3; }));
  }
  std::string results_in(const std::string& file) const {
    const Ended ended = nightbench({"sql", "SELECT count(*) FROM results", "--format", "csv", "--db", file});
    return ended.code == 0 ? std::string(trim(split(ended.out, '\n').at(1))) : ended.err;
  }
  bool has(const std::string& name) const { return std::filesystem::exists(path(name)); }
  bool is_private(const std::string& name) const {
    struct stat status{};
    return ::stat(path(name).c_str(), &status) == 0 && (status.st_mode & 077) == 0;
  }
  void expect_one_whole_file(const std::string& results) const {
    EXPECT_FALSE(has("r.db-wal") || has("r.db-shm"));
    // Any other version here needs files beside it, and so a folder that can be written.
    EXPECT_EQ(read("r.db").substr(18, 2), "\1\1");
    write("elsewhere/copy.db", read("r.db"));
    EXPECT_EQ(results_in("elsewhere/copy.db"), results);
  }
};

TEST_F(Files, AfterARunTheDatabaseIsOneWholeFileThatCanBeMoved) {
  run_trials(3);
  expect_one_whole_file("3");
  std::filesystem::rename(path("r.db"), path("old.db"));
  run_trials(2);
  EXPECT_EQ(results_in("old.db"), "3");
  EXPECT_EQ(results_in("r.db"), "2");
}

TEST_F(Files, ReadingChangesNoByteOfTheDatabase) {
  run_trials(2);
  const std::string before = read("r.db");
  for (const char* command : {"query", "verify", "status", "report"})
    EXPECT_EQ(nightbench({command}).code, 0);
  EXPECT_TRUE(read("r.db") == before);
}

TEST_F(Files, AReaderThatOutlastsTheCoordinatorLeavesOneWholeFile) {
  const auto coordinator = start({"coordinator", "--listen", "tcp://127.0.0.1:0"});
  ASSERT_TRUE(coordinator->says("agents reach it"));
  run_trials(2);
  {
    const Sqlite reader = open_reader(DatabasePath(path("r.db")));
    coordinator->signal(SIGTERM);
    EXPECT_EQ(coordinator->wait().code, 0);
    EXPECT_EQ(read("r.db-wal").size(), 0);
  }
  expect_one_whole_file("2");
}

TEST_F(Files, TheNextCommandAfterACrashMakesTheFileWhole) {
  crash_a_run();
  EXPECT_EQ(results_in("r.db"), "2");
  expect_one_whole_file("2");
}

TEST_F(Files, ARunWaitsForAProgramThatIsReadingTheDatabase) {
  run_trials(1);
  Sqlite reader(path("r.db"), Sqlite::Access::read);
  std::optional<Query> open(reader.query("SELECT * FROM results"));
  open->next();
  const auto running = start({"run", "s.yaml"});
  EXPECT_TRUE(running->says("waiting for another program to finish reading"));
  open.reset();
  EXPECT_EQ(running->wait().code, 0);
}

TEST_F(Files, ABackupThatIsCopiedOverTheDatabaseIsItsState) {
  run_trials(2);
  ASSERT_EQ(nightbench({"backup", "b.db"}).code, 0);
  for (const bool crashes : {false, true}) {
    crashes ? crash_a_run() : run_trials(3);
    write("r.db", read("b.db"));
    EXPECT_EQ(results_in("r.db"), "2");
    EXPECT_EQ(nightbench({"verify"}).code, 0);
  }
}

TEST_F(Files, ABackupSaysWhenItMayHaveOnlyPartOfAnImport) {
  run_trials(1);
  EXPECT_THAT(nightbench({"backup", "before.db"}).err, Not(HasSubstr("import")));
  std::filesystem::create_directory(path("r.db-state/imports"));
  write("r.db-state/imports/0.accepted", "");
  EXPECT_THAT(nightbench({"backup", "during.db"}).err, HasSubstr("only some of its results"));
}

TEST_F(Files, TheLogOfADatabaseThatWasMovedAfterACrashIsKept) {
  crash_a_run();
  std::filesystem::rename(path("r.db"), path("old.db"));
  const std::string said = run("params: {engine: command, command: ['true']}\ntrials: 1").err;
  const size_t at = said.find("It is now ");
  ASSERT_NE(at, std::string::npos) << said;
  std::filesystem::rename(split(said.substr(at + 10, said.find(". If") - at - 10), '\n').at(0),
                          path("old.db-wal"));
  EXPECT_EQ(results_in("old.db"), "2");
}

TEST_F(Files, RestoreKeepsWhatItReplacesEvenIfThatIsDamaged) {
  run_trials(2);
  ASSERT_EQ(nightbench({"backup", "b.db"}).code, 0);
  run_trials(3);
  const Ended restored = nightbench({"restore", "b.db"});
  ASSERT_EQ(restored.code, 0) << restored.err;
  expect_one_whole_file("2");
  const size_t at = restored.err.find("r.db.before-restore");
  EXPECT_EQ(results_in(restored.err.substr(at, restored.err.rfind('.') - at)), "5");

  write("r.db", read("r.db").substr(0, 5000));
  EXPECT_EQ(nightbench({"restore", "b.db"}).code, 0);
  EXPECT_EQ(results_in("r.db"), "2");
}

TEST_F(Files, RestoreRefusesADamagedBackupAndChangesNothing) {
  run_trials(2);
  write("cut.db", read("r.db").substr(0, 9000));
  write("edited.db", read("r.db"));
  Sqlite(path("edited.db"), Sqlite::Access::write).execute("UPDATE metric_rows SET median = 7");
  write("empty.db", "");
  for (const char* backup : {"cut.db", "edited.db", "empty.db", "s.yaml", "missing.db", "r.db"}) {
    const Ended ended = nightbench({"restore", backup});
    EXPECT_EQ(ended.code, 2) << ended.err;
    EXPECT_THAT(ended.err, HasSubstr(backup));
  }
  EXPECT_EQ(results_in("r.db"), "2");
}

TEST_F(Files, AnOutputReplacesOnlyAnEarlierOneOfItsKind) {
  run_trials(2);
  const std::vector<std::vector<std::string>> commands = {
      {"report"}, {"bundle", "sweep=last"}, {"export", "--as", "csv"}, {"export", "--as", "jsonl"}};
  const auto output = [&](std::vector<std::string> command, const std::vector<std::string>& more) {
    command.insert(command.end(), more.begin(), more.end());
    return nightbench(command);
  };
  std::string other = read("r.db");
  for (const auto& command : commands) {
    for (const std::string& theirs : {other, read("s.yaml"), std::string("<!doctype html>\n<p>mine")}) {
      write("out", theirs);
      const Ended refused = output(command, {"-o", "out"});
      EXPECT_EQ(refused.code, 2) << command[0];
      EXPECT_THAT(refused.err, HasSubstr("--force"));
      EXPECT_TRUE(read("out") == theirs);
    }
    EXPECT_EQ(output(command, {"-o", "out", "--force"}).code, 0);
    EXPECT_EQ(output(command, {"-o", "out"}).code, 0) << command[0];
    other = read("out");
    EXPECT_EQ(output(command, {"-o", "r.db", "--force"}).code, 2);
  }
}

TEST_F(Files, AFileInAnotherToolsLayoutIsReplacedOnlyIfItWasExported) {
  ASSERT_EQ(run("params: {model: 'random:tiny', prompt_len: 4, new_tokens: 3, repeats: 1}\ntrials: "
                "1\nreruns: 0")
                .code,
            0);
  const std::vector<std::string> command = {"export", "--as", "steps-json", "-o", "out.json"};
  EXPECT_EQ(nightbench(command).code, 0);
  EXPECT_EQ(nightbench(command).code, 0);
  write("out.json", read("out.json") + " ");
  EXPECT_EQ(nightbench(command).code, 2);
}

TEST_F(Files, TheDatabaseAndItsCopiesArePrivate) {
  const mode_t usual = ::umask(022);
  crash_a_run();
  for (const char* name : {"r.db", "r.db-wal", "r.db-shm", "r.db-state"})
    EXPECT_TRUE(is_private(name)) << name;
  nightbench({"backup", "b.db"});
  nightbench({"restore", "b.db", "--db", "new.db"});
  for (const char* name : {"b.db", "new.db"}) EXPECT_TRUE(is_private(name)) << name;
  ::umask(usual);
}

TEST_F(Files, BesideAnIdleCoordinatorTheFileAloneHasEveryResult) {
  const auto coordinator = start({"coordinator", "--listen", "tcp://127.0.0.1:0"});
  ASSERT_TRUE(coordinator->says("agents reach it"));
  run_trials(3);
  EXPECT_TRUE(eventually([&] {
    write("copy.db", read("r.db"));
    return results_in("copy.db") == "3";
  }));
}

}  // namespace nightbench
