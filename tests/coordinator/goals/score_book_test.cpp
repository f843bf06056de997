#include "storage/jobs.h"
#include "tests/coordinator/goals/asking.h"

namespace nightbench {

class ScoringJobs : public Asking {
 protected:
  ScoringJobs() {
    score = [](const Job& job) {
      Result result = result_for(job, Status::ok, std::nullopt);
      const double kl = spelled(job.params, "precision") == "int4"   ? 0.5
                        : spelled(job.params, "precision") == "int8" ? 0.01
                                                                     : 0;
      result.quality = job.quality->distributions ? QualityScore{{{kQualityKl, {0.9 * kl, 1.1 * kl}}}}
                                                  : QualityScore{.distributions = "the reference"};
      return result;
    };
  }
  static std::string sweep(const std::string& more = "") {
    return "params: {model: random:tiny}\nmatrix: {precision: [fp32, int8, int4], batch: [1, 2]}\ntrials: "
           "2\n" +
           more;
  }
  // The references, the scores, and the timed jobs.
  std::vector<size_t> counts() const {
    std::vector<size_t> kinds(3);
    for (const Job& job : ran) ++kinds[!job.quality ? 2 : job.quality->distributions ? 1 : 0];
    return kinds;
  }
  std::set<std::string> scores() {
    return distinct(results(), [](const ResultRow& row) {
      const auto& quality = row.traits.quality;
      return row.precision + " " +
             (!quality          ? "none"
              : quality->absent ? *quality->absent
                                : fmt::format("{:.2g}", row.metrics.at(kQualityKl).median));
    });
  }
};

TEST_F(ScoringJobs, ComeOnceForEachNumericsAndClassAndEveryResultCarriesItsScore) {
  submit(sweep(), {fake_agent("a"), fake_agent("b"), fake_agent("c", fake_hardware(Device::cpu, "Other"))});
  while (!work(2)) restart();
  EXPECT_THAT(counts(), ElementsAre(1, 6, 24));
  EXPECT_THAT(scores(), ElementsAre("fp32 0", "int4 0.5", "int8 0.01"));
  EXPECT_EQ(sweep_progress(database, submission.id)->total, 24U);
  for (const Job& job : ran)
    EXPECT_TRUE(!job.quality || job.quality->distributions.value_or("the reference") == "the reference");
  EXPECT_TRUE(has_report(database, {ran.front().identity.id, "", ""}));
}

TEST_F(ScoringJobs, IdleSlotsScoreOtherNumericsMeanwhile) {
  submit(sweep(), {fake_agent("a"), fake_agent("b"), fake_agent("c")});
  work(1);
  EXPECT_EQ(distinct(running,
                     [](const auto& entry) {
                       return entry.second.quality ? spelled(entry.second.params, "precision") : "";
                     }),
            (std::set<std::string>{"fp32", "int4", "int8"}));
}

TEST_F(ScoringJobs, ALaterSweepUsesTheSameReference) {
  submit(sweep());
  ASSERT_TRUE(work());
  submit(sweep());
  ASSERT_TRUE(work());
  EXPECT_THAT(counts(), ElementsAre(1, 6, 24));
}

TEST_F(ScoringJobs, ThatFailCostNoTimedJobAndLeaveTheirReason) {
  const auto working = score;
  score = [&](const Job& job) {
    return job.quality->distributions && spelled(job.params, "precision") == "int4"
               ? result_for(job, Status::unsupported, "no kernel")
               : working(job);
  };
  submit(sweep());
  ASSERT_TRUE(work());
  EXPECT_THAT(scores(), ElementsAre("fp32 0", "int4 no kernel", "int8 0.01"));
  EXPECT_THAT(counts(), ElementsAre(1, 3, 12));
  database = scratch_database();
  score = [](const Job& job) { return result_for(job, Status::oom, "too large"); };
  submit(sweep());
  ASSERT_TRUE(work());
  EXPECT_THAT(scores(), testing::Each(HasSubstr("there is no reference: too large")));
  EXPECT_EQ(sweep_progress(database, submission.id)->outcome(), "12 ok");
}

TEST_F(ScoringJobs, AreRunAgainAfterAnAccidentOrACancel) {
  const auto working = score;
  int runs = 0;
  score = [&](const Job& job) {
    return ++runs % 2 == 1 ? result_for(job, Status::failed, "by chance") : working(job);
  };
  submit(sweep());
  carry_out(scheduler->on_cancel(submission.id, now));
  retry();
  while (!work(1)) restart();
  EXPECT_THAT(scores(), testing::IsSupersetOf({"fp32 0", "int4 0.5", "int8 0.01"}));
}

TEST_F(ScoringJobs, AClassThatCannotMakeTheReferenceGetsItFromOneThatCan) {
  const auto working = score;
  score = [&](const Job& job) {
    return !job.quality->distributions && job.identity.hardware_class.text.starts_with("small")
               ? result_for(job, Status::oom, "too large")
               : working(job);
  };
  submit(sweep(), {fake_agent("a", fake_hardware(Device::cpu, "Small")), fake_agent("b")});
  ASSERT_TRUE(work());
  EXPECT_THAT(scores(), ElementsAre("fp32 0", "int4 0.5", "int8 0.01"));
}

TEST_F(ScoringJobs, AreMadeOnlyWhereTheSweepAsksWhatQualityCosts) {
  const auto scores_quality = [](const std::string& rest) {
    return plan_from("params: {model: m}\n" + rest)->scores_quality();
  };
  EXPECT_FALSE(scores_quality("matrix: {batch: [1, 2], threads: [1, 2]}"));
  EXPECT_FALSE(scores_quality("matrix: {precision: [fp32, int4]}\nquality: false"));
  for (const char* rest :
       {"quality: true", "matrix: {engine: [native, pytorch]}", "reference_model: r",
        "goal: {minimize: quality.kl}", "zip: [{policy: [budget0, controller], budget: [0, 2]}]",
        "matrix: {engine: llama.cpp, ctk: [f16, q8_0]}"})
    EXPECT_TRUE(scores_quality(rest)) << rest;
  EXPECT_EQ(plan_from("params: {model: m, reference_model: r}")->id(0),
            plan_from("params: {model: m}")->id(0));
  EXPECT_EQ(spelled(plan_from("params: {engine: command, command: [x], reference_model: r}")->params(0),
                    kReferenceModel),
            "r");
}

TEST_F(ScoringJobs, ASearchScoresThePointsThatItComesToAndACancelEndsThemAll) {
  measure = [](const Job& job) {
    return Figures{
        {"decode.throughput", number(job, "batch") * (spelled(job.params, "precision") == "fp32" ? 10 : 20)}};
  };
  submit(
      "params: {model: random:tiny}\nmatrix: {precision: [fp32, int8, int4], batch: {from: 1, to: 8}}\n"
      "goal: {maximize: decode.throughput, such_that: quality.kl <= 0.02}\nsearch: 30",
      {fake_agent("a"), fake_agent("b")});
  while (!work(4)) restart();
  EXPECT_THAT(counts(), ElementsAre(1, 3, 30));
  EXPECT_THAT(describe(answer().answers.at(0).evidence.example.chosen()),
              AllOf(HasSubstr("batch=8"), HasSubstr("int8")));
  submit(sweep());
  carry_out(scheduler->on_cancel(submission.id, now));
  EXPECT_EQ(sweep_progress(database, submission.id)->outcome(), "12 cancelled");
  EXPECT_EQ(scorings_of(database, submission.id).size(), 1U);
}

}  // namespace nightbench
