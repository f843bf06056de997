#include "base/digest.h"
#include "storage/database.h"
#include "storage/records.h"
#include "storage/results.h"
#include "storage/schema.h"
#include "tests/support/expect.h"
#include "tests/support/fixtures.h"

namespace nightbench {

class Storage : public testing::Test {
 protected:
  std::string text(const std::string& sql) {
    Sqlite reader = open_reader(path);
    Query query = reader.user_query(sql);
    return query.next() ? query.text(0) : "(no row)";
  }

  ScratchFolder folder;
  DatabasePath path{folder.path() / "r.db"};
  std::optional<Writer> writer = try_open_writer(path);
};

TEST_F(Storage, TheViewsHaveTheirPublicColumns) {
  const auto columns = [&](const std::string& view) {
    return text("SELECT group_concat(name, ' ') FROM pragma_table_info('" + view + "')");
  };
  EXPECT_EQ(columns("results"),
            "result_id sweep_id sweep_name point_id series_id job_id trial pair_id supersedes status error "
            "flags engine model device precision "
            "checkpoint_sha256 code_commit code_dirty machine_id machine_name hardware_class hardware params "
            "output_sha256 record_sha256 "
            "source started_at finished_at");
  EXPECT_EQ(columns("metrics"), "result_id metric unit n mean median p95 stdev min max");
  EXPECT_EQ(columns("samples"), "result_id metric position value warmup");
}

TEST_F(Storage, MetricsLeaveOutWarmUpsAndSamplesKeepThem) {
  insert_result(writer->database,
                fake_result("j", {}, {{"m", {"s", {100, 1, 2, 6}, {0}}}, {"cold", {"s", {5}, {0}}}}), "");
  EXPECT_EQ(text("SELECT group_concat(metric || ' ' || n || ' ' || mean || ' ' || median || ' ' || max) FROM "
                 "metrics"),
            "m 3 3.0 2.0 6.0");
  EXPECT_EQ(text("SELECT group_concat(position || ':' || value || ':' || warmup, ' ') FROM samples WHERE "
                 "metric = 'm'"),
            "0:100.0:1 1:1.0:0 2:2.0:0 3:6.0:0");
}

TEST_F(Storage, TheRecordsHashCoversItsStoredBytesAndUnknownsAreNull) {
  const Result result =
      fake_result("j", {{"model", "x'); DROP TABLE sweeps; --"}}, {{"m", {"s", {0.1}, {}}}});
  insert_result(writer->database, result, "the log");
  const auto stored = find_result(writer->database, result.id.text.substr(0, 6));
  ASSERT_TRUE(stored);
  EXPECT_EQ(stored->record, to_record(result));
  EXPECT_EQ(text("SELECT record_sha256 FROM results"), sha256(stored->record));
  EXPECT_EQ(stored->log, "the log");
  EXPECT_EQ(
      text("SELECT model FROM results WHERE checkpoint_sha256 IS NULL AND pair_id IS NULL AND error IS NULL"),
      "x'); DROP TABLE sweeps; --");
}

TEST_F(Storage, AJobHasOneResult) {
  insert_result(writer->database, fake_result("j", {}, {}), "");
  EXPECT_THAT(error_of([&] { insert_result(writer->database, fake_result("j", {}, {}), ""); }),
              HasSubstr("UNIQUE"));
}

TEST_F(Storage, HasOneDurableWriterWhichAReaderDoesNotBlock) {
  EXPECT_FALSE(try_open_writer(DatabasePath(folder.path() / "." / "r.db")));
  EXPECT_EQ(writer->database.integer("PRAGMA synchronous"), 2);
  insert_result(writer->database, fake_result("j", {}, {}), "");
  Sqlite reader = open_reader(path);
  Query open = reader.user_query("SELECT result_id FROM results");
  ASSERT_TRUE(open.next());
  insert_result(writer->database, fake_result("k", {}, {}), "");
  EXPECT_FALSE(open.next());
  EXPECT_EQ(text("SELECT count(*) FROM results"), "2");
}

TEST_F(Storage, AUsersQueryCanOnlyRead) {
  const std::string other = folder.path() / "other.db";
  for (const std::string& sql : std::vector<std::string>{
           "DELETE FROM result_rows", "DELETE FROM results", "DROP VIEW results", "CREATE TEMP TABLE t (a)",
           "PRAGMA user_version = 9", "ATTACH '" + other + "' AS o", "VACUUM INTO '" + other + "'"}) {
    EXPECT_THAT(error_of([&] { text(sql); }), HasSubstr("read-only")) << sql;
  }
  EXPECT_FALSE(std::filesystem::exists(other));
  EXPECT_THAT(error_of([&] { text("SELECT 1; SELECT 2"); }), HasSubstr("one statement"));
  EXPECT_THAT(error_of([&] { text("SELECT nothing_here FROM results"); }), HasSubstr("no such column"));
  EXPECT_EQ(text("PRAGMA integrity_check; -- a comment"), "ok");
}

TEST_F(Storage, MigrationsRunOnceInOrderAndWholeOrNotAtAll) {
  Sqlite& database = writer->database;
  insert_result(database, fake_result("j", {}, {}), "");
  std::vector<std::string_view> steps(schema_steps().begin(), schema_steps().end());
  steps.insert(steps.end(),
               {"CREATE TABLE added (n); INSERT INTO added SELECT count(*) FROM results", "not SQL"});
  EXPECT_THAT(error_of([&] { migrate(database, steps); }), HasSubstr("syntax"));
  EXPECT_EQ(schema_version(database), schema_steps().size());
  steps.back() = "UPDATE added SET n = n + 10";
  migrate(database, steps);
  migrate(database, steps);
  EXPECT_EQ(database.integer("SELECT n FROM added"), 11);
}

TEST_F(Storage, ANewerOrForeignFileIsRefusedUntouched) {
  writer->database.execute("PRAGMA user_version = 99");
  writer.reset();
  Sqlite(folder.path() / "foreign.db", Sqlite::Access::write).execute("CREATE TABLE theirs (a)");
  write_file(folder.path() / "notes.txt", std::string(200, 'x'));
  for (const auto& entry : std::map<std::string, std::string>{{"r.db", "upgrade nightbench"},
                                                              {"foreign.db", "not a nightbench database"},
                                                              {"notes.txt", "not a database"}}) {
    const DatabasePath file(folder.path() / entry.first);
    const std::string before = read_file(file.file(), 1 << 20);
    EXPECT_THAT(error_of([&] { try_open_writer(file); }), HasSubstr(entry.second));
    EXPECT_THAT(error_of([&] { open_reader(file); }), HasSubstr(entry.second));
    EXPECT_EQ(read_file(file.file(), 1 << 20), before);
  }
}

TEST(WriteAheadLog, IsKeptShortForSmallCommitsAndGrowsOnlyToItsLimitForLargeOnes) {
  const ScratchFolder folder;
  const DatabasePath path(folder.path() / "r.db");
  Writer writer = try_open_writer(path).value();
  writer.database.execute(
      "PRAGMA synchronous = OFF; CREATE TABLE filler (bytes); INSERT INTO filler VALUES (0)");
  // The log is written over from its start after a checkpoint, so its size is the most that it has held.
  const auto pages_logged_after = [&](int commits, int pages_each) {
    for (int commit = 0; commit < commits; ++commit)
      writer.database.run("UPDATE filler SET bytes = randomblob(?)", 4096 * pages_each);
    return std::filesystem::file_size(path.log()) / (4096 + 24);
  };
  EXPECT_THAT(pages_logged_after(1500, 2), AllOf(testing::Ge(1000), testing::Le(1010)));
  EXPECT_THAT(pages_logged_after(40, 200), AllOf(testing::Ge(3200), testing::Le(3600)));
  EXPECT_THAT(pages_logged_after(13, 3000), AllOf(testing::Ge(32'000), testing::Le(35'100)));
}

}  // namespace nightbench
