#include "base/digest.h"
#include "base/spill.h"
#include "formats/imports.h"
#include "formats/jsonl.h"
#include "storage/database.h"
#include "storage/imports.h"
#include "storage/records.h"
#include "storage/results.h"
#include "storage/schema.h"
#include "storage/sweeps.h"
#include "storage/verify.h"
#include "tests/storage/first_version.h"
#include "tests/support/expect.h"
#include "tests/support/fixtures.h"

namespace nightbench {

class Evidence : public testing::Test {
 protected:
  static Result numbered(int number) {
    Result result = fake_result(std::to_string(number), {}, {{"m", {"s", {9, 1.5, 2.5 + number}, {0}}}});
    result.checkpoint = Checkpoint{.sha256 = std::string(64, 'a'),
                                   .files = {{"a.safetensors", 1, "beef"}, {"config.json", 1, "feed"}}};
    return result;
  }
  static Sqlite with_results(const std::vector<int>& numbers) {
    Sqlite filled = scratch_database();
    for (const int number : numbers) insert_result(filled, numbered(number), "");
    return filled;
  }
  ImportCounts import(const std::string& bytes, const ImportSettings& settings = {}, bool replace = false) {
    const ImportedFile file = read_import(bytes, "f.txt", settings);
    return store_import(database, {"f.txt", file.format, in_pieces(bytes)}, file.results, replace);
  }
  static std::string line_of(const Result& result) {
    return jsonl_line({to_record(result), sha256(to_record(result)), ""});
  }

  Sqlite database = scratch_database();
};

TEST_F(Evidence, VerifyNamesWhatWasEditedRemovedOrReordered) {
  const std::map<std::string, std::string> edits = {
      {"UPDATE sample_rows SET v1 = 1.4 WHERE result = 2", "(position 2) has been edited"},
      {"UPDATE sample_rows SET warmups = 2 WHERE result = 1", "samples.warmup"},
      {"UPDATE sample_rows SET v2 = NULL WHERE result = 3", "(position 3) has lost its record"},
      {"UPDATE sample_rows SET part = 7 WHERE result = 1", "(position 1) has lost its record"},
      {"UPDATE metric_rows SET samples = 2 WHERE result = 3", "samples lacks its row for m at 2"},
      {"UPDATE metric_rows SET samples = 4 WHERE result = 1", "samples has a row that its record lacks"},
      {"UPDATE metric_rows SET first_sample = 1 WHERE result = 1", "samples.value for m at 0 is 1.5"},
      {"UPDATE metric_rows SET median = 1 WHERE result = 1", "metrics.median for m is 1"},
      {"UPDATE result_rows SET status = 'failed' WHERE number = 2", "results.status is failed"},
      {"UPDATE result_records SET record = (SELECT record FROM result_records WHERE result = 1)",
       "its record has another hash"},
      {"UPDATE result_records SET record = substr(record, 1, 50) WHERE result = 2", "has lost its record"},
      {"DELETE FROM result_rows WHERE number = 3", "position 3 has been removed"},
      {"DELETE FROM result_rows WHERE number = 2; DELETE FROM chain_rows WHERE result = 2",
       "(position 3) does not follow"},
      {"UPDATE result_rows SET number = 9 WHERE number = 1", "is not in the chain"},
      {"DELETE FROM result_rows WHERE number = 3; DELETE FROM chain_rows WHERE result = 3",
       "position 3 has been removed"},
      {"UPDATE result_rows SET status = CAST(status AS BLOB) WHERE number = 2", "has become a blob"},
      {"INSERT INTO checkpoint_files VALUES ('beef', 'other')", "from shards to checkpoints"},
      {"DROP VIEW samples; CREATE VIEW samples AS SELECT 1", "the view samples has been changed"},
      {"DROP VIEW sample_values; CREATE VIEW sample_values AS SELECT result, metric, 0 AS position, 9 AS "
       "value, 1 AS warmup FROM metric_rows",
       "the view sample_values has been changed"}};
  EXPECT_THAT(check_chain(database = with_results({1, 2, 3}), "").faults, ElementsAre());
  for (const auto& [sql, fault] : edits) {
    database = with_results({1, 2, 3});
    database.execute(sql);
    insert_result(database, numbered(4), "");
    EXPECT_THAT(check_chain(database, "").faults, testing::Contains(HasSubstr(fault))) << sql;
  }
}

TEST_F(Evidence, OnlyAPublishedHeadShowsAChainThatWasMadeAnew) {
  const std::string published = check_chain(database = with_results({1, 2}), "").head;
  EXPECT_EQ(published, sha256(sha256(std::string(64, '0') + sha256(to_record(numbered(1)))) +
                              sha256(to_record(numbered(2)))));
  EXPECT_EQ(check_chain(database = with_results({1, 2, 3}), published).expected_after, 2);
  for (const std::vector<int>& forged : {std::vector{2, 1, 3}, {1}, {1, 5}}) {
    const ChainCheck check = check_chain(database = with_results(forged), published);
    EXPECT_TRUE(check.faults.empty() && !check.expected_after);
  }
}

TEST_F(Evidence, ADatabaseOfVersionOneGetsItsChainAndKeepsItsRecords) {
  const std::string head = check_chain(database = with_results({1, 2, 3}), "").head;
  Sqlite old = Sqlite::temporary();
  copy_as_first_version(database, old);
  migrate(old);
  const ChainCheck check = check_chain(old, "");
  EXPECT_THAT(check.faults, ElementsAre());
  EXPECT_EQ(check.head, head);
  EXPECT_EQ(find_checkpoints(old, "beef").size(), 1);
  EXPECT_EQ(find_checkpoints(old, "feed").size(), 0);
}

TEST_F(Evidence, AFileImportsOnceHoweverItIsSavedAndOnlyItsNewRowsLater) {
  const std::string row = "{\"avg_latency\": 2, \"latencies\": [1, 3]}\n";
  EXPECT_EQ(import(row).added, 1);
  EXPECT_EQ(import("```\r\n" + row + "```").added, 0);
  EXPECT_EQ(database.integer("SELECT count(*) FROM imports WHERE content = ? AND source_sha256 = ?",
                             Blob{row}, sha256(row)),
            1);
  EXPECT_EQ(database.integer("SELECT count(*) FROM imports"), 1);
  const ImportCounts grown = import(row + row);
  EXPECT_EQ(std::pair(grown.added, grown.present), std::pair(size_t{1}, size_t{1}));
  database.execute("UPDATE source_rows SET content = 'x'");
  EXPECT_THAT(check_chain(database, "").faults, testing::Contains(HasSubstr("has been edited")));
  database.execute("DELETE FROM source_rows");
  EXPECT_THAT(check_chain(database, "").faults, testing::Contains(HasSubstr("has been removed")));
}

TEST_F(Evidence, ImportingAgainWithMoreSettingsCorrectsTheFirst) {
  const std::string file = R"j({"(dynamic=True)": {"compile_4_steps": [9, 2]}})j";
  import(file);
  EXPECT_EQ(import(file, {{}, "us"}).corrected, 1);
  EXPECT_EQ(import(file, {{"machine=a"}, "us"}).corrected, 1);
  EXPECT_EQ(import(file).added, 0);
  EXPECT_EQ(import(file, {{"machine=b"}, "us"}).doubled, 1);
  EXPECT_EQ(import(file, {}, true).corrected, 1);
  EXPECT_EQ(import(file, {}, true).added, 0);
  EXPECT_THAT(check_chain(database, "").faults, ElementsAre());
}

TEST_F(Evidence, AFileThatContradictsTheDatabaseAddsNothingAtAll) {
  insert_result(database, numbered(1), "");
  Result other = numbered(1);
  other.status = Status::failed;
  Transaction round(database);
  EXPECT_THAT(error_of([&] { import(line_of(numbered(2)) + line_of(other)); }),
              HasSubstr("differs from the one"));
  insert_sweep(database, submission_from(command_sweep(1), "aaaaaaaaaaaa"), "own", 1);
  EXPECT_THAT(error_of([&] { import(line_of(numbered(2))); }), HasSubstr("which this database ran itself"));
  round.commit();
  EXPECT_EQ(database.integer("SELECT count(*) FROM results"), 1);
  EXPECT_EQ(database.integer("SELECT count(*) FROM sweeps"), 1);
}

}  // namespace nightbench
