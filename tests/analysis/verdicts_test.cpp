#include "analysis/brief.h"
#include "analysis/compare.h"
#include "analysis/history.h"
#include "base/spill.h"
#include "storage/sweeps.h"
#include "tests/analysis/stored_results.h"
#include "tests/support/noise.h"
#include "views/brief_text.h"
#include "views/summary_table.h"
#include "workflows/bundles.h"
#include "workflows/export.h"

namespace nightbench {
namespace {

class WholeSweep : public StoredResults {
 protected:
  Brief brief() { return brief_of(database, {{"aaaaaaaaaaaa"}}); }
  std::string text() { return join(brief_lines(brief()), "\n"); }
  static Change flagged(Flag flag) {
    return [flag](Result& result) { result.flags = {flag}; };
  }

  // Two nights of 20 points, of 6 trials each. In the second, the first point costs `change` times as much.
  Brief two_nights(const std::function<double()>& noise, double change) {
    database.execute("SAVEPOINT nights");
    for (const char* night : {"111111111111", "aaaaaaaaaaaa"}) {
      for (int point = 1; point <= 20; ++point) {
        add_trials({{"seed", point}}, 100, [&](Result& result) {
          result.job.sweep_id = {night};
          result.metrics.at("decode.throughput").values = {100 / noise() /
                                                           (point == 1 && night[0] == 'a' ? change : 1)};
        });
      }
    }
    Brief found = brief();
    database.execute("ROLLBACK TO nights; RELEASE nights");
    return found;
  }
};

class ErrorRatesOfASweep : public WholeSweep, public testing::WithParamInterface<std::string> {};

TEST_P(ErrorRatesOfASweep, NothingIsSaidToChangeUnlessItDid) {
  const uint64_t sweeps = 200 * size_from("NIGHTBENCH_RUNS_FACTOR", 1);
  Noise noise(21);
  const auto draw = [&] { return GetParam() == "rough" ? noise.rough() : noise.gaussian(); };
  const auto is_change = [](const SinceLastRun::Change& change) {
    return change.verdict == Verdict::slower || change.verdict == Verdict::faster;
  };
  uint64_t alarms = 0;
  uint64_t winners = 0;
  uint64_t found = 0;
  for (uint64_t sweep = 0; sweep < sweeps; ++sweep) {
    const Brief same = two_nights(draw, 1);
    alarms += static_cast<uint64_t>(std::ranges::any_of(same.since.value().changes, is_change));
    winners += static_cast<uint64_t>(!same.best.at(0).doubt);
    const Brief changed = two_nights(draw, 1.1);
    found += static_cast<uint64_t>(
        std::ranges::any_of(changed.since.value().changes, [](const SinceLastRun::Change& change) {
          return change.point == 0 && change.verdict == Verdict::slower;
        }));
  }
  fmt::print("of {} sweeps: {} say that something changed, {} name a winner, {} find 10% at one point\n",
             sweeps, alarms, winners, found);
  EXPECT_LE(alarms + winners, sweeps / 20);
  EXPECT_GE(found, sweeps * 9 / 10);
}
INSTANTIATE_TEST_SUITE_P(ErrorRates, ErrorRatesOfASweep, testing::Values("gaussian", "rough"),
                         [](const auto& kind) { return kind.param; });

TEST_F(WholeSweep, AClearChangeIsFoundAmongMorePointsThanRanksAloneAllow) {
  for (int point = 1; point <= 100; ++point) {
    add_trials({{"seed", point}}, 100, in_sweep("111111111111"));
    add_trials({{"seed", point}}, point == 7 ? 50 : 100);
  }
  EXPECT_THAT(text(), HasSubstr("1 worse, 99 the same"));
}

TEST_F(WholeSweep, APointThatMostlyTimedOutIsNoWinner) {
  add_trials({{"seed", 1}}, 100);
  add_trials({{"seed", 2}}, 200, [](Result&) {}, 4);
  add_trials({{"seed", 2}}, 0, ending(Status::timeout, "too slow"), 8);
  EXPECT_THAT(text(), AllOf(HasSubstr("No winner by"), HasSubstr("67% of its trials did not end ok"),
                            Not(HasSubstr("Best")), Not(HasSubstr("ahead"))));
  EXPECT_EQ(compare_results(database, {"seed=1", "seed=2"}).verdicts(0.02).at(0), Verdict::inconclusive);
}

TEST_F(WholeSweep, FiguresInDifferentUnitsNameNoWinner) {
  add_trials({{"seed", 1}}, 1, [](Result& result) { result.metrics = {{"step", {"ms/token", {20}, {}}}}; });
  add_trials({{"seed", 2}}, 1, [](Result& result) { result.metrics = {{"step", {"s/token", {0.05}, {}}}}; });
  EXPECT_THAT(text(), AllOf(HasSubstr("in different units"), Not(HasSubstr("Best")), Not(HasSubstr("400"))));
}

TEST_F(WholeSweep, AGateHoldsPrefillAsWellAsDecode) {
  for (const int seed : {1, 2})
    add_trials({{"seed", seed}}, 100, [&](Result& result) {
      result.metrics["prefill.throughput"] = {"tokens/s", {800.0 / seed}, {}};
    });
  EXPECT_THAT(
      judge_gate(compare_results(database, {.base = "seed=1", .candidate = "seed=2", .is_gate = true}).ratios,
                 0.1)
          .fired,
      ElementsAre(false, true));
}

TEST_F(WholeSweep, DisturbedTrialsNameNoWinner) {
  add_trials({{"seed", 1}}, 100, flagged(Flag::busy));
  add_trials({{"seed", 2}}, 200, flagged(Flag::busy));
  EXPECT_THAT(text(), AllOf(HasSubstr("its trials are flagged busy"), Not(HasSubstr("Best"))));
}

TEST_F(WholeSweep, DiscardedRunsAreShownWithTheFigureThatTheyWouldGive) {
  add_trials({{"seed", 1}}, 80);
  add_trials({{"seed", 2}}, 100, [](Result& result) {
    const DiscardedRun slow{
        {Flag::busy}, "other work", Status::ok, {}, {{"decode.throughput", {"tokens/s", {40}, {}}}}};
    result.discarded = {slow, slow};
  });
  EXPECT_THAT(text(), AllOf(HasSubstr("(40 with discarded runs)"), HasSubstr("12 runs discarded"),
                            HasSubstr("does not hold with the discarded runs")));
  EXPECT_THAT(
      render(summary_table(brief().points, {"decode.throughput"}, TableFormat::json), TableFormat::json),
      HasSubstr(R"("discarded":12,"median_with_discarded":40)"));
}

// A record from before setups were noted has every default, and no folder.
class EarlierRecords : public StoredResults {
 protected:
  void add_night(const std::string& sweep, const std::string& folder, double speed, bool is_earlier) {
    const std::string secret = is_earlier ? "hunter-stored-7" : "***";
    const Params stated = {
        {"engine", "command"}, {"command", Value::List{"bench", "--api-key", secret}}, {"device", "cpu"}};
    insert_sweep(
        database,
        {.id = {sweep}, .folder = "/repo/" + folder, .text = "params: {env.HF_TOKEN: hunter-stored-8}"},
        "nightly", 6);
    add_trials(stated, speed, [&](Result& result) {
      result.job.sweep_id = {sweep};
      result.params["threads"] = 4;
      if (is_earlier) return;
      result.params = stated;
      result.setup = JobSetup{.folder = folder};
    });
  }
};

TEST_F(EarlierRecords, ArePartnersOfNewOnesFromTheSameFolderAndInTheirHistory) {
  add_night("111111111111", "attn", 10, true);
  add_night("222222222222", "mlp", 80, true);
  add_night("333333333333", "attn", 10, false);
  add_night("444444444444", "mlp", 40, false);
  const Comparison comparison = compare_results(database, {"sweep_id < '3'", "sweep_id > '3'"});
  EXPECT_THAT(comparison.verdicts(0.02), ElementsAre(Verdict::same, Verdict::slower));
  EXPECT_THAT(comparison.missing, testing::IsEmpty());
  const std::vector<History> histories = histories_of(database, select_results(database, ""), {});
  ASSERT_EQ(histories.size(), 2);
  EXPECT_EQ(histories[1].steps.size(), 2);
}

TEST_F(EarlierRecords, OfOneFolderAndCommitStayPooled) {
  add_night("111111111111", "attn", 10, true);
  add_night("222222222222", "attn", 10, true);
  add_night("333333333333", "mlp", 80, true);
  EXPECT_EQ(summarize_points(select_results(database, "")).size(), 2);
}

TEST_F(EarlierRecords, ArePooledWithTheRestOfTheirOwnSweep) {
  add_trials({}, 10);
  add_trials({}, 10,
             [](Result& result) { result.setup = JobSetup{.variables = {{"MALLOC_ARENA_MAX", "2"}}}; });
  EXPECT_EQ(summarize_points(select_results(database, "")).size(), 1);
}

TEST(EarlierSweeps, GiveNewResultsNoneOfTheirSecrets) {
  const Job job{.params = with_defaults({{"engine", "command"}, {"env.HF_TOKEN", "hunter-stored-9"}})};
  EXPECT_THAT(to_record(result_for(job, Status::ok, {})), Not(HasSubstr("hunter")));
}

TEST_F(EarlierRecords, WithASecretAreMaskedWhenShownAndRefusedWhereTheyCannotBe) {
  add_night("111111111111", "attn", 10, true);
  std::string csv;
  export_results(database, "", ExportFormat::csv, [&](std::string_view piece) { csv += piece; }, {});
  EXPECT_THAT(csv + without_secrets(require_result(database, "last")).record, Not(HasSubstr("hunter")));
  EXPECT_THAT(error_of([&] { freeze_query(database, "sweep=last", {}); }),
              HasSubstr("has a secret in its record"));
  EXPECT_THAT(error_of([&] { export_results(database, "", ExportFormat::jsonl, {}, {}); }),
              HasSubstr("has a secret"));
  add_night("222222222222", "attn", 10, false);
  EXPECT_THAT(whole_text(freeze_query(database, "sweep=last", {}).lines), Not(HasSubstr("hunter")));
}

}  // namespace

}  // namespace nightbench
