// The files of tests/released are what releases have stored. They never change; a new version gets a file of
// its own.

#include "agent/spool/spool.h"
#include "base/digest.h"
#include "tests/support/program.h"

namespace nightbench {

class Released : public EndToEnd {
 protected:
  void copy_in(const std::string& file, const std::string& name) const {
    write(name, read_file("tests/released/" + file, size_t{1} << 20));
  }
  // What each of the files holds of the sweep `native`.
  void expect_native_results() const {
    EXPECT_THAT(rows("SELECT result_id, substr(record_sha256, 1, 16), median FROM results JOIN metrics USING "
                     "(result_id) "
                     "WHERE metric = 'decode.throughput' AND sweep_name = 'native' ORDER BY 1"),
                ElementsAre("6f4b74bce45c0e84|697d1552273a5545|3873.3878654635",
                            "ef191fc10f28ee69|34885220fafbf1fc|3885.918314468104"));
  }
};

TEST_F(Released, ADatabaseOpensWholeAndItsUnfinishedSweepGoesOn) {
  copy_in("database-3.db", "r.db");
  expect_native_results();
  EXPECT_EQ(
      nightbench({"verify", "--expect", "57173b316cf9f6b14d7b49809c6f05ad395fa60b29c7f9ac6750c09e9a745b4c"})
          .code,
      0);
  EXPECT_THAT(rows("SELECT sweep_name, status, count(*) FROM results GROUP BY 1, 2"),
              ElementsAre("imported|ok|2", "native|ok|2", "unfinished|failed|1"));
  EXPECT_THAT(nightbench({"logs", "unfinished"}).out, HasSubstr("a line of its log"));
  EXPECT_EQ(json({"keys"}).size(), 2);

  const auto coordinator = start({"coordinator", "--listen", "tcp://127.0.0.1:0"});
  const auto agent = start({"agent", "--join", std::string(trim(nightbench({"invite"}).out)), "--state-dir",
                            "agent", "--allow-commands"});
  EXPECT_TRUE(agent->says("of unfinished: failed")) << agent->err();
}

TEST_F(Released, AServingRunThatWasStoredAsOkThoughItsRequestsFailedIsListedAsFailed) {
  copy_in("database-3-serving.db", "r.db");
  EXPECT_THAT(rows("SELECT status, error, count(*) FROM results GROUP BY 1, 2"),
              ElementsAre("failed|18 of 20 requests failed|1", "ok|NULL|1"));
  EXPECT_EQ(json({"query", "status = failed", "--results"}).size(), 1);
  EXPECT_EQ(nightbench({"verify"}).code, 0);
}

TEST_F(Released, ABundleVerifiesAndIsImportedWhole) {
  copy_in("bundle-1.jsonl", "b.jsonl");
  EXPECT_EQ(nightbench({"verify", "b.jsonl", "--expect",
                        "6dd31f343a23e521935f4fe13ddc7b984c830b23707f281656eda2e0b62883d0"})
                .code,
            0);
  EXPECT_EQ(nightbench({"import", "b.jsonl"}).code, 0);
  expect_native_results();
}

TEST_F(Released, ADatabaseAndABundleKeepWhatTellsResultsApart) {
  copy_in("database-4.db", "r.db");
  copy_in("bundle-2.jsonl", "b.jsonl");
  EXPECT_EQ(
      nightbench({"verify", "--expect", "d17d2dca41cf3205ba9c4c1c27bed7adb29668b2020d9ad1f80e1f60d7a7bc75"})
          .code,
      0);
  EXPECT_EQ(nightbench({"verify", "b.jsonl", "--expect",
                        "5daedf6fa5ca735997f04a0894ef3a2359546465c5429f6e41956ef69feb526c"})
                .code,
            0);
  const auto expect_results = [&] {
    EXPECT_THAT(rows("SELECT median, folder, json_extract(environment, '$.\"variable OMP_NUM_THREADS\"') "
                     "FROM setups JOIN metrics USING (result_id) WHERE metric = 'score' ORDER BY 1"),
                ElementsAre("3|bench|1", "5|bench|1"));
  };
  expect_results();
  std::filesystem::remove(path("r.db"));
  ASSERT_EQ(nightbench({"import", "b.jsonl"}).code, 0);
  expect_results();
}

// Each has a result that counts, one that was retracted and one that was purged. `verify` hashes every
// record, and holds every sample against it.
TEST_F(Released, RecordsComeBackByteForByteWhetherTheyWereStoredPlainOrPacked) {
  for (const char* file : {"database-7.db", "database-8.db"}) {
    copy_in(file, "r.db");
    const Ended verified = nightbench({"verify"});
    EXPECT_EQ(verified.code, 0) << file << verified.err;
    EXPECT_THAT(rows("SELECT count(*), sum(warmup) FROM samples WHERE metric = 'per_token.latency'"),
                ElementsAre("155|62"));
    EXPECT_THAT(rows("SELECT state FROM withdrawn ORDER BY 1"), ElementsAre("purged", "retracted"));
    const std::string id = rows("SELECT result_id FROM results").at(0);
    EXPECT_THAT(rows("SELECT record_sha256 FROM results"),
                ElementsAre(sha256(nightbench({"show", id, "--record"}).out)));
  }
}

TEST_F(Released, ANewerBundleIsRefusedAndAddsNothing) {
  copy_in("bundle-1.jsonl", "b.jsonl");
  std::string newer = read("b.jsonl");
  newer.replace(newer.find("\"version\":1"), 11, "\"version\":99");
  write("b.jsonl", newer);
  for (const char* command : {"verify", "import"}) {
    const Ended ended = nightbench({command, "b.jsonl"});
    EXPECT_EQ(ended.code, 2);
    EXPECT_THAT(ended.err, HasSubstr("upgrade"));
  }
  EXPECT_EQ(read("b.jsonl"), newer);
  EXPECT_FALSE(std::filesystem::exists(path("r.db")));
}

TEST_F(Released, ASpooledResultIsReadFromItsFileAndFromAJournal) {
  const JobId job{"e5832cd262b23c79"};
  copy_in("spool-1.result", "filed/" + job.text + ".result");
  write("trays/0123456789abcdef.tray", read("filed/" + job.text + ".result") + '\0');
  for (const auto& [folder, journals] : {std::pair("filed", "none"), std::pair("empty", "trays")}) {
    const message::Report report = Spool(path(folder), path(journals)).get(job).value();
    EXPECT_EQ(sha256(report.record), "a21f820a6dde4f248bb9fb5c58e371c407ab79b7aa40d3feeef3affdc0e12d02");
    EXPECT_EQ(from_record(report.record).status, Status::failed);
    EXPECT_EQ(report.log, "a line of its log\n");
  }
}

}  // namespace nightbench
