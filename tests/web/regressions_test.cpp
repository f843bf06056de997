#include "analysis/frontier.h"
#include "tests/web/dashboard.h"
#include "views/brief_text.h"

namespace nightbench {

class Nightly : public Dashboard {
 protected:
  // A night of two points, at a commit whose hash sorts against its number.
  void night(double speed_of_second, const Change& more = [](Result&) {}) {
    const int number = ++nights;
    for (const int batch : {1, 2}) {
      add_trials({{"batch", batch}}, batch == 1 ? 100 : speed_of_second, [&](Result& result) {
        result.job.sweep_id = {fmt::format("{:012x}", number)};
        result.code.commit =
            std::string(40, static_cast<char>('f' - number % 6)).replace(1, 2, fmt::format("{:02}", number));
        result.code.commit_number = number;
        more(result);
      });
    }
  }
  static Change scored(double kl, const std::string& reference = "r") {
    return [=](Result& result) {
      QualityScore score{.reference = reference, .reference_model = "m", .positions = 8};
      for (int window = 0; window < 8; ++window)
        score.windows[kQualityKl].push_back(kl * (1 + window) / 4.5 * (1 + kl * (window % 3)));
      add_quality(result, score);
    };
  }
  std::string worse(const std::string& target) {
    return join(between(page(target), R"(<section class="worse">)", "</section>"), "");
  }

  int nights = 0;
};

TEST_F(Nightly, ASweepOpensWithWhatGotWorseByHowMuchAndWhatElseChanged) {
  night(200);
  night(200);
  EXPECT_EQ(worse("/sweeps/nightly"), "");
  night(180);
  EXPECT_THAT(worse("/sweeps/nightly"),
              AllOf(HasSubstr("decode.throughput is 10.0% lower"), HasSubstr("batch=2"),
                    Not(HasSubstr("batch=1")), HasSubstr("commit d02")));
  const std::string body = page("/sweeps/nightly");
  EXPECT_LT(body.find("10.0% lower"), body.find("Best by"));
  EXPECT_THAT(body, Not(HasSubstr("all-well")));
  EXPECT_THAT(brief_lines(brief_of(database, {{"000000000003"}})).front(), HasSubstr("Worse than"));
}

TEST_F(Nightly, ALossInPrefillOrInQualityCountsTooButNotAgainstAnotherReference) {
  const auto with = [](double prefill, const Change& quality) {
    return [=](Result& result) {
      result.metrics["prefill.throughput"] = {"tokens/s", {prefill + result.job.trial}, {}};
      quality(result);
    };
  };
  night(200, with(1000, scored(0.01)));
  night(200, with(800, scored(0.01)));
  EXPECT_THAT(worse("/sweeps/nightly"),
              AllOf(HasSubstr("prefill.throughput is 19.9% lower"), Not(HasSubstr("quality.kl"))));
  EXPECT_THAT(worse("/"), HasSubstr("prefill.throughput is 19.9% lower"));
  night(200, with(800, scored(0.03)));
  EXPECT_THAT(worse("/sweeps/nightly"), HasSubstr("quality.kl is 2"));
  night(200, with(800, scored(0.09, "another")));
  EXPECT_EQ(worse("/sweeps/nightly"), "");
}

TEST_F(Nightly, ARunOfOtherPointsInBetweenHidesNothing) {
  night(200);
  add_trials({{"batch", 64}}, 5, in_sweep("aaaaaaaaaaaa"));
  night(150);
  EXPECT_THAT(worse("/sweeps/nightly"), HasSubstr("25.0% lower"));
}

TEST_F(Nightly, TheFrontPageListsARegressionFromItsFirstNightUntilItIsMended) {
  for (int quiet = 0; quiet < 5; ++quiet) night(200);
  EXPECT_EQ(worse("/"), "");
  for (int slow = 0; slow < 6; ++slow) {
    night(170);
    EXPECT_THAT(worse("/"), AllOf(HasSubstr("1 open regression<"), HasSubstr("15.0% lower"),
                                  HasSubstr("/sweeps/000000000006")))
        << slow;
  }
  night(199);
  EXPECT_EQ(worse("/"), "");
}

TEST_F(Nightly, CommitsAreInTheirOwnOrderAndAnyTwoSelectionsCanBeCompared) {
  for (const double speed : {200, 210, 150}) night(speed);
  EXPECT_THAT(mapped(summarize_points(select_results(database, "batch=2")),
                     [](const PointSummary& point) { return point.example.commit_number; }),
              ElementsAre(1, 2, 3));
  EXPECT_THAT(mapped(group_points(select_results(database, ""), {FieldReader(database, "code_commit")}),
                     [](const PointGroup& group) { return group.values[0]->text()[0]; }),
              ElementsAre('e', 'd', 'c'));
  const std::string sides = "compare?base=commit_number=1&candidate=commit_number=3";
  EXPECT_THAT(between(page("/" + sides), R"(<span class="badge )", "<"),
              ElementsAre(HasSubstr("slower"), HasSubstr("same")));
  EXPECT_NEAR(data(sides).at("rows").at(1).at("ratio").get<double>(), 0.75, 1e-9);
  EXPECT_THAT(visit("/compare?base=batch=1&candidate=bacth=2").body,
              AllOf(HasSubstr("did you mean"), HasSubstr(R"(value="bacth=2")")));
}

TEST_F(Nightly, TheFrontierKeepsOnlyUnbeatenPointsAndItsChartNamesThem) {
  for (const auto& [precision, speed, kl] :
       {std::tuple("fp32", 50, 0.0), {"fp16", 40, 0.001}, {"int8", 150, 0.01}, {"int4", 250, 0.4}})
    add_trials({{"precision", precision}}, speed, scored(kl));
  const std::vector<PointSummary> points = summarize_points(select_results(database, ""));
  const Frontier frontier = frontiers_of(points, "decode.throughput", kQualityKl).at(0);
  EXPECT_THAT(mapped(frontier.best, [&](size_t point) { return points[point].example.precision; }),
              ElementsAre("int4", "int8", "fp32"));
  EXPECT_GT(points.back().figures.at(kQualityKl).interval->high,
            1.2 * points.back().figures.at(kQualityKl).median);
  const Json marks =
      charts_in(under("Trade-offs", page("/sweeps/nightly"))).at(0).at("series").at(0).at("marks");
  EXPECT_THAT(mapped(marks, [](const Json& mark) { return mark.at("label").get<std::string>(); }),
              ElementsAre("precision=fp32", "precision=int8", "precision=int4"));
}

}  // namespace nightbench
