#include "storage/packed_records.h"

#include <cmath>
#include <cstring>

#include "base/digest.h"
#include "base/random.h"
#include "storage/database.h"
#include "storage/purge.h"
#include "storage/records.h"
#include "storage/results.h"
#include "storage/verify.h"
#include "tests/storage/first_version.h"
#include "tests/support/expect.h"
#include "tests/support/fixtures.h"

namespace nightbench {

class PackedRecords : public testing::Test {
 protected:
  // Of any sign and size that a summary of them can hold, subnormal ones and whole ones among them.
  double any_sample() {
    const auto digits =
        static_cast<double>(random.below(uint64_t{1} << 53)) * (random.below(2) == 0 ? 1 : -1);
    return std::ldexp(digits, random.below(4) == 0 ? 0 : static_cast<int>(random.below(1500)) - 1120) + 0.0;
  }
  Result any_result(int number) {
    Metrics metrics;
    for (uint64_t count = random.below(6); count > 0; --count) {
      Samples& samples = metrics[fmt::format("m{}", count)] = {"s", {}, {}};
      for (uint64_t left = random.below(random.below(2) == 0 ? 3 : 100); left > 0; --left) {
        if (random.below(3) == 0) samples.warmups.insert(samples.values.size());
        samples.values.push_back(any_sample());
      }
    }
    Result result = fake_result(std::to_string(number), {}, metrics);
    result.summaries["m2a"] = {.unit = "s", .mean = 1};
    // An engine's fingerprint has floats, but a command may report any numbers.
    if (number % 4 != 0) result.output.fingerprint = {-1.2785807847976685, number / 8.0};
    if (number % 4 == 1) result.output.fingerprint->push_back(any_sample());
    if (number % 3 == 0) result.discarded.push_back({.metrics = metrics});
    return result;
  }
  static void expect_whole(Sqlite& stored, const Result& result) {
    const ResultRow row = row_of(stored, result.id);
    EXPECT_EQ(stored_result(stored, row).record, to_record(result));
    for (const auto& [name, samples] : result.metrics) {
      Samples viewed;
      for (Query sample = stored.query("SELECT position, value, warmup FROM samples WHERE result_id = ? AND "
                                       "metric = ? ORDER BY position",
                                       result.id, name);
           sample.next();) {
        EXPECT_EQ(sample.integer(0), std::ssize(viewed.values));
        if (sample.integer(2) != 0) viewed.warmups.insert(viewed.values.size());
        viewed.values.push_back(sample.number(1));
      }
      for (const Samples& read : {viewed, stored_samples(stored, row, name)}) {
        EXPECT_EQ(read.values, samples.values);
        EXPECT_EQ(read.warmups, samples.warmups);
      }
    }
  }

  Random random{1};
  Sqlite database = scratch_database();
};

TEST_F(PackedRecords, EveryByteAndEverySampleComesBackAlsoThroughAMigration) {
  std::vector<Result> results;
  for (int number = 0; number < 60; ++number)
    insert_result(database, results.emplace_back(any_result(number)), "");
  Sqlite migrated = Sqlite::temporary();
  copy_as_first_version(database, migrated);
  migrate(migrated);
  for (Sqlite* stored : {&database, &migrated}) {
    for (const Result& result : results) expect_whole(*stored, result);
    EXPECT_THAT(check_chain(*stored, "").faults, ElementsAre());
  }
}

TEST_F(PackedRecords, ARecordThatIsSpelledOtherwiseKeepsItsBytes) {
  int position = 0;
  for (const auto& [from, to] : std::vector<std::pair<std::string, std::string>>{
           {"[1.5]", "[1.50]"}, {"[2.5,3]", "[2.5, 3]"}, {"[1.5]", "[-0.0]"}, {"{", " {\n"}}) {
    std::string record = to_record(
        fake_result(std::to_string(++position), {}, {{"a", {"s", {1.5}, {}}}, {"b", {"s", {2.5, 3}, {}}}}));
    record.replace(record.find(from), from.size(), to);
    insert_record(database, {record, sha256(record), ""});
    EXPECT_EQ(stored_record(database, position), record);
  }
  EXPECT_EQ(packed_record("{}\x01", {}), "{}\x01");
  EXPECT_THAT(check_chain(database, "").faults, ElementsAre());
}

TEST_F(PackedRecords, AnyDamageToThePackedBytesIsFoundOrChangesNothing) {
  const Result result = fake_result("j", {}, {{"m", {"s", {1, 2, 3}, {0}}}});
  insert_result(database, result, "");
  const std::string packed = packed_record(to_record(result), result);
  EXPECT_LT(packed.size(), to_record(result).size() / 2);
  for (int round = 0; round < 20; ++round) {
    std::string damaged = packed;
    damaged[random.below(damaged.size())] = static_cast<char>(random.below(256));
    database.run("UPDATE result_records SET record = ?", Blob{damaged});
    EXPECT_EQ(check_chain(database, "").faults.empty(), stored_record(database, 1) == to_record(result));
  }
}

TEST_F(PackedRecords, AMigrationKeepsTheEvidenceOfAnEditedSample) {
  insert_result(database, fake_result("j", {}, {{"m", {"s", {1, 2, 3}, {0}}}}), "");
  for (const char* edit :
       {"UPDATE sample_rows SET value = 7 WHERE position = 1", "DELETE FROM sample_rows WHERE position = 1",
        "UPDATE sample_rows SET warmup = 0"}) {
    Sqlite old = Sqlite::temporary();
    copy_as_first_version(database, old);
    old.execute(edit);
    migrate(old);
    EXPECT_THAT(check_chain(old, "").faults, ElementsAre(HasSubstr("has been edited: samples."))) << edit;
  }
}

TEST_F(PackedRecords, AMigrationPassesOverAUsersViewThatItCannotRead) {
  insert_result(database, fake_result("j", {}, {{"m", {"s", {1, 2, 3}, {0}}}}), "");
  Sqlite old = Sqlite::temporary();
  copy_as_first_version(database, old);
  old.execute("CREATE VIEW mine AS SELECT value FROM a_table_of_the_shell");
  migrate(old);
  EXPECT_EQ(old.integer("SELECT sum(value) FROM samples"), 6);
  EXPECT_EQ(old.integer("SELECT count(*) FROM sqlite_master WHERE name = 'mine'"), 1);
}

TEST_F(PackedRecords, APurgeLeavesNeitherThePackedBytesNorASample) {
  const ScratchFolder folder;
  const DatabasePath path(folder.path() / "r.db");
  const double sample = 0.123456789012345;
  const Result result = fake_result("j", {}, {{"m", {"s", {sample, 1, 2, 3}, {0}}}});
  std::string bytes(sizeof sample, '\0');
  std::memcpy(bytes.data(), &sample, sizeof sample);
  std::ranges::reverse(bytes);  // SQLite stores numbers big-endian
  const auto traces = [&] {
    const std::string file = read_file(path.file(), 1 << 20);
    return std::pair(file.find(bytes) != std::string::npos,
                     file.find(packed_record(to_record(result), result)) != std::string::npos);
  };
  if (auto writer = try_open_writer(path)) insert_result(writer->database, result, "");
  EXPECT_EQ(traces(), std::pair(true, true));
  if (auto writer = try_open_writer(path)) purge_results(writer->database, {result.id}, "a test");
  EXPECT_EQ(traces(), std::pair(false, false));
}

}  // namespace nightbench
