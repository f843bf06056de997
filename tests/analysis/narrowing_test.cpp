#include "analysis/summary.h"
#include "storage/blocks.h"
#include "storage/schema.h"
#include "storage/verify.h"
#include "tests/analysis/stored_results.h"
#include "tests/storage/first_version.h"
#include "workflows/export.h"

namespace nightbench {

// Two sealed blocks and some results after them, whose values change from block to block.
class Narrowing : public StoredResults {
 protected:
  Narrowing() {
    const std::vector<Value> mixed = {1, 2.5, "1", "auto", true, "a\"b", "2027-01-16", Value::List{"a", 8}};
    for (int index = 0; index < 2 * kBlockSize + 40; ++index) {
      const int era = index / 100;
      Params params = {{"batch", era + 1}, {"compile", era % 2 == 0}, {"rate", 0.1 * era + 0.7}};
      if (index % 3 > 0) params["mixed"] = mixed[(era + random.below(3)) % mixed.size()];
      if (era == 1) params.insert({{"label", fmt::format("é{}", index % 4)}, {"commit", "main"}});
      add_trials(params, 100 * (era + 1), [&](Result& result) { vary(result, index, era); }, 1);
    }
  }

  static void vary(Result& result, int index, int era) {
    result.job.sweep_name = fmt::format("night-{}", era);
    result.job.sweep_id = {fmt::format("{0}{0}aaaaaaaaaa", era)};
    result.code = {.commit = sha256(std::to_string(era)).substr(0, 40), .dirty = index == 7};
    result.machine_name = index % 50 == 0 ? std::nullopt : std::optional(fmt::format("box{}", era / 2));
    result.hardware->cores = 4 + era;
    result.started_at = iso_time(1.8e9 + 3000.0 * index / 4);
    if (index % 300 == 5) result.status = Status::oom;
    if (index == 301) result.flags = {Flag::busy};
    if (era == 2) result.metrics["own.metric"] = {"s", {index / 1000.0}, {}};
  }

  std::string random_filter(int depth) {
    static const std::vector<std::string> conditions = split(
        "batch = 2;batch in (1, 6);batch >= 3;3 > batch;batch != 4;batch * 2 = 4;compile;compile = false;"
        "rate = 0.7999999999999999;rate <= 0.9;params.rate > 1;mixed = 1;mixed = '1';mixed = true;mixed = "
        "2.5;"
        "mixed != auto;mixed ~ a;mixed ~ 'a\"';mixed = 2027-01-16T05:00:00Z;label = é2;label > 'é1';label ~ "
        "é;"
        "label != é3;sweep = night-2;sweep = 11aa;sweep != night-0;sweep_name ~ t-4;commit = main;commit = "
        "d4735e;"
        "commit != main;code_commit = 6b86;code_dirty;machine = box1;machine != box0;machine_name ~ x2;"
        "status = oom;status != ok;status not in (ok, failed);flags ~ busy;hardware.cores = 6;hardware.cores "
        "< 5;"
        "hardware.name = 'Model 1';decode.throughput > 450;decode.throughput <= 100;own.metric = 0.25;"
        "own.metric < 0.21;prefill.latency > 0;date = 2027-01-17;date != 2027-01-16;date <= 2027-01-16;"
        "date > '2027-01';date < '2027-01-2';date ~ 01-18;started_at >= 2027-01-18;started_at = 2027-01-15;"
        "started_at < 2027-01-16T12:00:00Z;started_at <= 2027-01-17;result_id = a;series_id = 1;job_id = ff;"
        "point_id = 7;checkpoint = aaaa;trial = 1;error = none;model = m",
        ';');
    const uint64_t shape = depth == 0 ? 0 : random.below(6);
    if (shape <= 1) return conditions[next_condition++ % conditions.size()];
    if (shape == 2) return "not (" + random_filter(depth - 1) + ")";
    next_condition += random.below(conditions.size());
    const std::string left = random_filter(depth - 1);
    next_condition += random.below(conditions.size());
    return fmt::format("({} {} {})", left, shape == 3 ? "or" : "and", random_filter(depth - 1));
  }

  std::vector<int64_t> selected(const std::string& text) {
    std::vector<int64_t> positions;
    for (const ResultRow& row : select_results(database, text, {}, Judging::single_results))
      positions.push_back(row.position);
    return positions;
  }

  Random random{8};
  size_t next_condition = 0;
};

TEST_F(Narrowing, AFilterSelectsJustTheResultsForWhichItHolds) {
  const std::vector<ResultRow> all = select_results(database, "");
  ASSERT_EQ(all.size(), 2 * kBlockSize + 40);
  const uint64_t rounds = size_from("NIGHTBENCH_SEEDS", 200);
  uint64_t partial = 0;
  for (uint64_t round = 0; round < rounds; ++round) {
    const std::string text = random_filter(round < rounds * 7 / 20 ? 0 : 3);
    const Filter filter(database, text);
    std::vector<int64_t> wanted;
    for (const ResultRow& row : all) {
      if (filter.holds(row)) wanted.push_back(row.position);
    }
    ASSERT_EQ(selected(text), wanted) << text;
    partial += static_cast<uint64_t>(!wanted.empty() && wanted.size() < all.size());
  }
  EXPECT_GT(partial, rounds * 3 / 5);
}

TEST_F(Narrowing, AConditionOnAMetricSelectsThePointsWhoseMedianMeetsIt) {
  size_t partial = 0;
  for (const char* others : {"trial = 1", "machine = box1", "mixed = 1 or label = é2"}) {
    const std::vector<PointSummary> points = summarize_points(select_results(database, others));
    for (int round = 0; round < 8; ++round) {
      const double low = 0.24 + 0.001 * static_cast<double>(random.below(12)) + 0.0001;
      std::set<int64_t> wanted;
      for (const PointSummary& point : points) {
        const auto figure = point.figures.find("own.metric");
        if (figure == point.figures.end() || figure->second.median < low ||
            figure->second.median > low + 0.004)
          continue;
        for (const ResultRow& row : point.ok) wanted.insert(row.position);
      }
      std::set<int64_t> found;
      for (const ResultRow& row : select_results(
               database,
               fmt::format("({}) and own.metric >= {} and own.metric <= {}", others, low, low + 0.004)))
        found.insert(row.position);
      EXPECT_EQ(found, wanted) << others << " " << low;
      partial += static_cast<size_t>(!wanted.empty());
    }
  }
  EXPECT_GT(partial, 3);
}

// Reading a spoiled row fails, in SQL and beyond.
TEST_F(Narrowing, ABlockThatLacksWhatIsAskedForIsNotRead) {
  const std::string own = select_results(database, "batch = 1").front().id.text;
  database.run("UPDATE result_rows SET params = 'spoiled', hardware = 'spoiled' WHERE number / ? = 1",
               kBlockSize);
  for (const std::string& text : std::vector<std::string>{
           "batch = 1", "sweep = night-0", "commit = main", "hardware.cores < 5", "decode.throughput < 150",
           "date = 2027-01-15", "code_dirty", "result_id = " + own}) {
    const std::string either = "hardware.cores > 0 and rate > 0 and " + text;
    EXPECT_EQ(error_of([&] { EXPECT_FALSE(selected(either).empty()); }), "(nothing was thrown)") << text;
  }
  EXPECT_THAT(error_of([&] { selected("batch = 4"); }), HasSubstr("JSON"));
}

TEST_F(Narrowing, AFilterTooLargeForSqlStillWorks) {
  std::string many = "batch in (2";
  for (int batch = 10; batch < 1500; ++batch) many += fmt::format(",{}", batch);
  std::string deep = "batch = 2";
  for (int level = 0; level < 60; ++level) deep = "(batch = 9 or (trial = 1 and " + deep + "))";
  EXPECT_EQ(selected(many + ")").size(), 100);
  EXPECT_EQ(selected(deep).size(), 100);
}

TEST_F(Narrowing, ADatabaseOfVersionOneIsSealedWhenItIsOpenedAndKeepsItsRecords) {
  const ScratchFolder folder;
  const DatabasePath path(folder.path() / "old.db");
  const std::string head = check_chain(database, "").head;
  const std::vector<int64_t> before = selected("label = é2 and own.metric != 1");
  {
    Sqlite old(path.file(), Sqlite::Access::write);
    copy_as_first_version(database, old);
  }
  database = open_reader(path);
  EXPECT_EQ(first_unsealed(database), 2 * kBlockSize);
  EXPECT_EQ(selected("label = é2 and own.metric != 1"), before);
  const ChainCheck check = check_chain(database, "");
  EXPECT_THAT(check.faults, ElementsAre());
  EXPECT_EQ(check.head, head);
}

TEST_F(Narrowing, VerifyFindsAListThatWouldHideResults) {
  database.execute("DELETE FROM block_values WHERE field = 'status' AND value = 'oom' AND block = 1");
  EXPECT_THAT(check_chain(database, "").faults, ElementsAre(HasSubstr("from position 256 on")));
}

TEST_F(Narrowing, VerifyFindsAFieldThatIsNoLongerListed) {
  database.execute("DELETE FROM block_fields WHERE field = 'params.batch'");
  EXPECT_THAT(check_chain(database, "").faults, ElementsAre(HasSubstr("the index that filters use")));
}

TEST_F(Narrowing, AnExportIsWrittenPieceByPieceOrNotAtAll) {
  for (const ExportFormat format : {ExportFormat::jsonl, ExportFormat::csv}) {
    size_t pieces = 0;
    const auto write_out = [&](const std::string& filter) {
      export_results(
          database, filter, format, [&](std::string_view) { ++pieces; }, [](const std::string&) {});
    };
    EXPECT_THAT(error_of([&] { write_out("1 / (batch - 3) != 7"); }), HasSubstr("division by zero"));
    EXPECT_EQ(pieces, 0);
    write_out("batch = 2");
    EXPECT_GE(pieces, 100);
  }
}

}  // namespace nightbench
