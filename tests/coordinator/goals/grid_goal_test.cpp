#include "tests/coordinator/goals/asking.h"
#include "views/answer_text.h"

namespace nightbench {

using GridGoal = Asking;

TEST_F(GridGoal, TrialsGoToThePointsInDoubtAndTheWinnersFigureIsFromFreshOnes) {
  const std::map<double, double> speeds = {{1, 50}, {2, 96}, {3, 100}, {4, 200}};
  measure = [&](const Job& job) {
    return Figures{{"speed", speeds.at(number(job, "x")) * noise_of(job, 0.03)},
                   {"delay", number(job, "x") * noise_of(job, 0.01, "d")}};
  };
  submit(command_sweep(4, "goal: {maximize: speed, such_that: delay <= 3500ms}"));
  ASSERT_TRUE(work());
  EXPECT_THAT(trials_by_x(), ElementsAre(std::pair(1, 6U), testing::Pair(2, testing::Gt(6U)),
                                         testing::Pair(3, testing::Gt(6U)), std::pair(4, 6U)));
  const Answer found = answer().answers.at(0);
  EXPECT_TRUE(found.is_confirmed);
  EXPECT_EQ(param(found.evidence.example.params, "x"), Value(3));
  EXPECT_EQ(found.evidence.trials(), 6U);
  EXPECT_EQ(found.evidence.ok.back()->id, results().back().id);
  EXPECT_EQ(sweep_progress(database, submission.id)->total, results().size());
  EXPECT_THAT(
      answer_for_people(answer(), 200),
      AllOf(HasSubstr(": x=3\n"), HasSubstr("from 6 fresh trials"), HasSubstr("Meets delay <= 3500ms"),
            HasSubstr("%: x=4 has speed"), HasSubstr("To run it yourself")));
}

TEST_F(GridGoal, ItNamesABetterPointThatFailsAndNoTieThatOnlyOutliersMake) {
  measure = [](const Job& job) {
    const double x = number(job, "x");
    if (x == 3 && job.identity.trial % 2 == 0) return Figures();
    return Figures{{"speed", 100 * x * (x == 1 && job.identity.trial == 3 ? 0.01 : noise_of(job, 0.01))}};
  };
  submit(command_sweep(3, "goal: {maximize: speed}\ntrials: {max: 12}"));
  ASSERT_TRUE(work());
  EXPECT_TRUE(answer().answers.at(0).evidence.figures.at("speed").interval);
  EXPECT_THAT(answer_for_people(answer(), 200), AllOf(HasSubstr(": x=2\n"), HasSubstr("x=3 has speed"),
                                                      HasSubstr("did not hold up"), Not(HasSubstr("x=1"))));
}

TEST_F(GridGoal, ALimitIsJudgedOnThePointsFigureAndEqualPointsAreNamed) {
  measure = [](const Job& job) {
    return Figures{{"speed", number(job, "x") < 3 ? 100 : 50},
                   {"delay", job.identity.trial % 6 == 2 ? 9 : 1}};
  };
  submit(command_sweep(3, "goal: {maximize: speed, such_that: delay < 2s}"));
  ASSERT_TRUE(work());
  const Answer found = answer().answers.at(0);
  EXPECT_TRUE(found.is_confirmed);
  EXPECT_EQ(found.evidence.figures.at("speed").median, 100);
  EXPECT_THAT(answer_for_people(answer(), 200),
              AllOf(HasSubstr("Cannot be told from x=2"), Not(HasSubstr("x=3")),
                    HasSubstr("reaches past its limit")));
}

TEST_F(GridGoal, AChoiceThatItsFreshTrialsRefuteGivesWayToTheNext) {
  measure = [](const Job& job) {
    return Figures{{"speed", 100 * number(job, "x")},
                   {"delay", number(job, "x") == 2 && job.identity.trial > 6 ? 3 : 1}};
  };
  submit(command_sweep(2, "goal: {maximize: speed, such_that: delay <= 2s}"));
  ASSERT_TRUE(work());
  EXPECT_EQ(results().size(), 24U);
  EXPECT_EQ(param(answer().answers.at(0).evidence.example.params, "x"), Value(1));
}

TEST_F(GridGoal, IfNothingMeetsTheLimitsTheNearestAreShownAndNothingIsConfirmed) {
  measure = [](const Job& job) {
    return number(job, "x") == 1 ? Figures()
                                 : Figures{{"speed", 100 * number(job, "x")}, {"delay", number(job, "x")}};
  };
  submit(command_sweep(3, "goal: {maximize: speed, such_that: delay <= 1s}"));
  ASSERT_TRUE(work());
  EXPECT_EQ(results().size(), 18U);
  EXPECT_THAT(
      answer_for_people(answer(), 200),
      HasSubstr(
          "No point meets the limits\n  Nearest: x=2, with speed 200 tokens/s, delay 2 s\n  Nearest: x=3"));
}

TEST_F(GridGoal, EachClassAndEachValueOfPerHasItsOwnAnswer) {
  measure = [](const Job& job) {
    const bool is_other = job.identity.hardware_class.text.starts_with("other");
    return Figures{{"delay", 1 + std::abs(number(job, "x") - number(job, "y") - (is_other ? 1 : 0))}};
  };
  submit(
      "params: {engine: command, command: [x]}\nmatrix: {x: [1, 2, 3], y: [1, 2]}\ngoal: {minimize: delay, "
      "per: y}",
      {fake_agent("a"), fake_agent("b", fake_hardware(Device::cpu, "Other"))});
  ASSERT_TRUE(work());
  EXPECT_THAT(mapped(answer().answers,
                     [](const Answer& one) {
                       return fmt::format("{} x={} {}", describe(one.per),
                                          spelled(one.evidence.example.params, "x"), one.is_confirmed);
                     }),
              ElementsAre("y=1 x=1 true", "y=2 x=2 true", "y=1 x=2 true", "y=2 x=3 true"));
}

TEST_F(GridGoal, ItIsConfirmedBeforeTheSweepsDeadline) {
  measure = [](const Job& job) { return Figures{{"speed", 100 * noise_of(job, 0.2)}}; };
  submit(command_sweep(3, "goal: {maximize: speed}"));
  carry_out(scheduler->on_controls(submission.id, {.until = now + 40 * 60}, now));
  ASSERT_TRUE(work());
  EXPECT_TRUE(answer().answers.at(0).is_confirmed);
  EXPECT_THAT(results().size(), AllOf(testing::Gt(30U), testing::Le(40U)));
}

}  // namespace nightbench
