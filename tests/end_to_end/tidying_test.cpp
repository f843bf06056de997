#include "storage/database.h"
#include "tests/end_to_end/own_benchmarks.h"

namespace nightbench {

// Two points, whose `word` is also in their logs.
class Tidying : public OwnBenchmarks {
 protected:
  Tidying() {
    write_program("b", "echo \"said $1\"\n" + reporting("$2"));
    write("s.yaml", sweep_of("command: [./b, '{word}', '{ms}']",
                             "zip: [{word: [public, zebrafish], ms: [10, 77]}]\ntrials: 3"));
    run_file("s.yaml");
  }
  std::string succeeds(const std::vector<std::string>& arguments) const {
    const Ended ended = nightbench(arguments);
    EXPECT_EQ(ended.code, 0) << ended.err;
    return ended.out + ended.err;
  }
  std::string refusal(const std::vector<std::string>& arguments) const {
    const Ended ended = nightbench(arguments);
    EXPECT_NE(ended.code, 0) << ended.out;
    return ended.err;
  }
  std::string head() const { return json({"verify"}).at(0).at("sha256"); }
  Path database() const { return rows("SELECT file FROM pragma_database_list").at(0); }
  void tamper(const std::string& sql) const {
    try_open_writer(DatabasePath(database())).value().database.execute(sql);
  }
};

TEST_F(Tidying, ATagIsAFilterAndANoteIsShown) {
  succeeds({"tag", "word=public", "baseline"});
  succeeds({"tag", "sweep=last", "v1.2"});
  EXPECT_THAT(figures("tag=baseline"), ElementsAre("10x3"));
  EXPECT_THAT(figures("tag=v1.2"), ElementsAre("10x3", "77x3"));
  EXPECT_THAT(figures("tag != baseline"), ElementsAre("77x3"));
  EXPECT_THAT(figures("tag = base"), testing::IsEmpty());
  EXPECT_THAT(succeeds({"tag", "sweep=last", "baseline", "--remove"}), HasSubstr("from 3 of 6"));
  EXPECT_THAT(figures("tag=baseline"), testing::IsEmpty());

  succeeds({"note", "word=public", "it's <new>\x1b[2J"});
  EXPECT_THAT(succeeds({"query"}), AllOf(HasSubstr("Note, on 1 point: it's <new>"), Not(HasSubstr("\x1b"))));
  EXPECT_THAT(refusal({"tag", "sweep=last", "two words"}), HasSubstr("a tag is"));
  EXPECT_THAT(refusal({"tag", "", "all"}), HasSubstr("the filter is empty"));
  EXPECT_THAT(refusal({"note", "ms=5", "none"}), HasSubstr("no result matches"));
}

TEST_F(Tidying, ARetractedResultIsInNoFigureAndStaysOnRecord) {
  const std::string before = head();
  const std::string id = rows("SELECT result_id FROM results WHERE params LIKE '%zebra%'").at(0);
  succeeds({"retract", "word=zebrafish", "--why", "a backup ran"});
  EXPECT_THAT(figures(), ElementsAre("10x3"));
  EXPECT_THAT(figures("time > 0"), ElementsAre("10x3"));
  EXPECT_THAT(rows("SELECT count(*) FROM results UNION ALL SELECT max(value) > 0.05 FROM samples WHERE "
                   "metric = 'time'"),
              ElementsAre("3", "0"));
  for (const auto& command : std::vector<std::vector<std::string>>{
           {"history"}, {"export", "--as", "jsonl"}, {"status", "last", "--summary"}})
    EXPECT_THAT(succeeds(command), Not(HasSubstr("zebrafish"))) << command[0];
  EXPECT_THAT(succeeds({"bundle", "sweep=last"}), Not(HasSubstr(id)));
  EXPECT_THAT(refusal({"bundle", "retracted=true"}), HasSubstr("would count again"));
  EXPECT_THAT(refusal({"export", "retracted=true", "--as", "jsonl"}), HasSubstr("would count again"));
  EXPECT_THAT(figures("retracted=true"), ElementsAre("77x3"));
  EXPECT_THAT(succeeds({"show", id}), HasSubstr("retracted: a backup ran"));
  EXPECT_NE(head(), before);
  EXPECT_THAT(succeeds({"verify", "--expect", before}), HasSubstr("Retracted: 3 of them."));

  succeeds({"retract", "word=zebrafish", "--undo", "--why", "it did not"});
  EXPECT_THAT(figures(), ElementsAre("10x3", "77x3"));
  EXPECT_THAT(rows("SELECT kind, why FROM withdrawals"),
              ElementsAre("retract|a backup ran", "reinstate|it did not"));
  succeeds({"verify"});
}

TEST_F(Tidying, VerifyFindsWhatWasHiddenOrBroughtBackByHand) {
  succeeds({"retract", "word=zebrafish", "--why", "noise"});
  tamper("UPDATE result_rows SET retracted_by = iif(retracted_by IS NULL, 7, NULL)");
  EXPECT_THAT(refusal({"verify"}), AllOf(HasSubstr("no retraction names it"), HasSubstr("counts again")));
  tamper("UPDATE result_rows SET retracted_by = iif(retracted_by IS NULL, 7, NULL)");
  succeeds({"verify"});
  tamper("UPDATE withdrawal_rows SET record = replace(record, 'noise', 'other')");
  EXPECT_THAT(refusal({"verify"}), HasSubstr("the withdrawal at position 7 does not follow"));
}

TEST_F(Tidying, APurgeLeavesNoByteAndAnIntactChain) {
  const std::string before = head();
  succeeds({"export", "--as", "jsonl", "-o", "all.jsonl"});
  succeeds({"note", "word=zebrafish", "about the zebrafish"});
  succeeds({"retract", "word=zebrafish and trial=1", "--why", "noise"});
  EXPECT_THAT(refusal({"purge", "word=zebrafish"}),
              HasSubstr("would erase 3 results, and the file and the jobs of 1 sweep"));
  EXPECT_THAT(read_file(database(), 1 << 30), HasSubstr("zebrafish"));
  succeeds({"purge", "word=zebrafish", "--yes"});
  EXPECT_EQ(read_file(database(), 1 << 30).find("zebrafish"), std::string::npos);
  EXPECT_EQ(try_read_file(database().native() + "-wal").value_or(""), "");
  EXPECT_THAT(succeeds({"verify", "--expect", before}), HasSubstr("3 results is intact. Purged: 3 more."));
  EXPECT_THAT(figures(), ElementsAre("10x3"));
  succeeds({"report", "-o", "night.html"});

  EXPECT_THAT(succeeds({"import", "all.jsonl"}), HasSubstr("3 purged here"));
  EXPECT_EQ(read_file(database(), 1 << 30).find("zebrafish"), std::string::npos);
  tamper("DELETE FROM withdrawal_rows WHERE record LIKE '%purge%'; DELETE FROM chain_rows WHERE result = 8");
  EXPECT_THAT(refusal({"verify"}), HasSubstr("not by a purge"));
}

TEST_F(Tidying, APurgeTakesTheImportedFilesThatHoldItsResults) {
  succeeds({"export", "--as", "jsonl", "-o", "all.jsonl"});
  write("tool.json",
        R"({"results": [{"command": "zebrafish", "times": [1, 2]}, {"command": "other", "times": [3, 4]}]})");
  succeeds({"import", "all.jsonl", "tool.json", "--db", "other.db"});
  succeeds({"purge", "word=zebrafish or wall.latency = 1.5", "--yes", "--db", "other.db"});
  EXPECT_EQ(read("other.db").find("zebrafish"), std::string::npos);
  EXPECT_THAT(succeeds({"verify", "--db", "other.db"}), HasSubstr("4 results is intact. Purged: 4 more."));
  succeeds({"import", "other.db", "--db", "third.db"});
  succeeds({"verify", "--db", "third.db"});
}

TEST_F(Tidying, ADatabaseIsMergedOnceWithItsTagsAndRetractions) {
  succeeds({"tag", "word=public", "baseline"});
  succeeds({"retract", "word=zebrafish and trial=2", "--why", "noise"});
  succeeds({"run", "s.yaml", "--db", "all.db", "name=second"});
  const std::string bytes = read_file(database(), 1 << 30);
  EXPECT_THAT(succeeds({"import", database(), "--db", "all.db"}), HasSubstr("added 6 results"));
  const std::string merged = succeeds({"verify", "--db", "all.db"});
  EXPECT_THAT(merged, HasSubstr("12 results is intact. Retracted: 1 of them."));
  EXPECT_THAT(succeeds({"import", database(), "--db", "all.db"}), HasSubstr("nothing is new"));
  EXPECT_EQ(succeeds({"verify", "--db", "all.db"}), merged);
  EXPECT_EQ(read_file(database(), 1 << 30), bytes);
  EXPECT_EQ(json({"query", "tag=baseline", "--results", "--db", "all.db"}).size(), 3);

  // The way back, through a coordinator.
  const auto coordinator = start({"coordinator", "--listen", "tcp://127.0.0.1:0"});
  ASSERT_TRUE(coordinator->says("agents reach it")) << coordinator->err();
  EXPECT_THAT(succeeds({"import", "all.db"}), HasSubstr("added 6 results (database); 6 there already"));
  EXPECT_THAT(figures(), ElementsAre("10x3", "10x3", "77x2", "77x3"));
  EXPECT_THAT(refusal({"purge", "word=public", "--yes"}), HasSubstr("is in use"));
  EXPECT_THAT(refusal({"import", database()}), HasSubstr("the database itself"));
}

TEST_F(Tidying, TheSamePurgeAgainDoesNotTakeTheNightBefore) {
  run_file("s.yaml");
  succeeds({"purge", "sweep=last and word=zebrafish", "--yes"});
  EXPECT_THAT(figures("sweep=last"), ElementsAre("10x3"));
  succeeds({"purge", "sweep=last", "--yes"});
  EXPECT_THAT(refusal({"purge", "sweep=last", "--yes"}), HasSubstr("no result matches"));
  EXPECT_THAT(figures(), ElementsAre("10x3", "77x3"));
}

TEST_F(Tidying, APurgedImportStaysOutWhicheverWayItComes) {
  write("tool.json",
        R"({"results": [{"command": "okapi", "times": [1, 2]}, {"command": "other", "times": [3, 4]}]})");
  succeeds({"import", "tool.json"});
  succeeds({"import", "tool.json", "--set", "machine=lab"});
  succeeds({"export", "--as", "jsonl", "-o", "all.jsonl"});
  succeeds({"import", "all.jsonl", "--db", "other.db"});
  EXPECT_THAT(succeeds({"purge", "machine=lab and wall.latency=1.5", "--yes"}),
              HasSubstr("Erased 2 results"));
  for (const char* file : {"tool.json", "all.jsonl", "other.db"}) {
    EXPECT_THAT(succeeds({"import", file}), HasSubstr("purged here")) << file;
    EXPECT_EQ(read("r.db").find("okapi"), std::string::npos) << file;
    succeeds({"verify"});
  }
}

TEST_F(Tidying, OneMeasurementThatTwoDatabasesImportedCountsOnce) {
  write("tool.json", R"({"results": [{"command": "a", "times": [1, 2]}]})");
  succeeds({"import", "tool.json"});
  succeeds({"import", "tool.json", "--set", "machine=lab", "--db", "other.db"});
  EXPECT_THAT(succeeds({"import", "other.db"}), HasSubstr("1 in place of an earlier import"));
  EXPECT_THAT(succeeds({"import", "other.db"}), HasSubstr("nothing is new"));
  EXPECT_EQ(json({"query", "source=import"}).size(), 1);
  EXPECT_EQ(json({"query", "sweep=last and machine=lab"}).size(), 1);
}

TEST_F(Tidying, TheLatestWordOnAResultHoldsInBothDatabases) {
  succeeds({"backup", "other.db"});
  succeeds({"retract", "word=public", "--why", "first", "--db", "other.db"});
  succeeds({"retract", "word=public", "--why", "second"});
  succeeds({"retract", "word=public", "--why", "third", "--undo"});
  succeeds({"import", "other.db"});
  EXPECT_THAT(succeeds({"import", "r.db", "--db", "other.db"}), HasSubstr("retractions"));
  for (const char* file : {"r.db", "other.db"}) {
    EXPECT_EQ(json({"query", "word=public", "--results", "--db", file}).size(), 3) << file;
    succeeds({"verify", "--db", file});
  }
}

TEST_F(Tidying, AParameterCalledTagStillMatches) {
  succeeds({"run", "s.yaml", "tag=1,2", "trials=1"});
  succeeds({"tag", "sweep=last", "baseline"});
  EXPECT_THAT(figures("tag > 1"), ElementsAre("10x1", "77x1"));
  EXPECT_EQ(figures("tag = baseline").size(), 4);
}

TEST_F(Tidying, ADatabaseThatWasEditedIsNotMerged) {
  tamper("UPDATE sample_rows SET v0 = 0");
  EXPECT_THAT(refusal({"import", database(), "--db", "all.db"}), HasSubstr("does not verify"));
}

}  // namespace nightbench
