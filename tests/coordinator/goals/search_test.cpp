#include "coordinator/goals/search_space.h"
#include "tests/coordinator/goals/asking.h"
#include "tests/search/simulated_search.h"
#include "views/answer_text.h"

namespace nightbench {

class Search : public Asking {
 protected:
  Search() {
    measure = [](const Job& job) {
      const double x = number(job, "x"), y = number(job, "y");
      if (x > 80) return Figures();
      return Figures{
          {"speed", (x + y) * (spelled(job.params, "kind") == "b" ? 1 : 0.7) * noise_of(job, 0.02)},
          {"delay", y * noise_of(job, 0.02, "d")}};
    };
  }
  static std::string sweep(const std::string& budget, const std::string& more = "",
                           const std::string& per = "[]") {
    return fmt::format(
        "params: {{engine: command, command: [x]}}\n"
        "matrix: {{x: {{from: 4, to: 100, step: 4}}, y: {{from: 2, to: 100, step: 3}}, kind: [a, b, c]}}\n"
        "goal: {{maximize: speed, such_that: delay <= 60s, per: {}}}\nsearch: {{budget: {}}}\n{}",
        per, budget, more);
  }
  std::vector<std::string> order() {
    return mapped(results(), [](const ResultRow& row) {
      return fmt::format("{} {} {}", describe(row.chosen()), row.trial.value(), row.traits.confirms);
    });
  }
};

TEST_F(Search, FindsTheEdgeOfALimitAndOfAFailingRegionWithinItsBudget) {
  submit(sweep("60"));
  ASSERT_TRUE(work());
  EXPECT_EQ(results().size(), 60U);
  EXPECT_EQ(sweep_progress(database, submission.id)->total, 60U);
  const Answer found = answer().answers.at(0);
  EXPECT_TRUE(found.is_confirmed) << answer_for_people(answer(), 200);
  EXPECT_GT(found.evidence.figures.at("speed").median, 0.92 * 140);
  EXPECT_LE(param(found.evidence.example.params, "y").number(), 60);
}

TEST_F(Search, KilledAfterEveryFewJobsItRunsTheSameJobsInTheSameOrder) {
  submit(sweep("40"));
  ASSERT_TRUE(work());
  const std::vector<std::string> unbroken = order();
  database = scratch_database();
  sweeps = 0;
  submit(sweep("40"));
  while (!work(3)) restart();
  EXPECT_EQ(order(), unbroken);
}

TEST_F(Search, ManyAgentsOfTwoClassesShareTheBudgetAndRepeatNoJobHoweverTheyAreInterrupted) {
  ptrdiff_t confirmed = 0;
  for (uint64_t seed = 0; seed < 3; ++seed) {
    std::vector<AgentProfile> fleet;
    for (int agent = 0; agent < 7; ++agent)
      fleet.push_back(
          fake_agent(std::to_string(agent), fake_hardware(Device::cpu, agent < 5 ? "One" : "Two")));
    submit(sweep(fmt::format("70, seed: {}", seed),
                 "where: x + y <= 150 and (kind != c or hardware.name = One)"),
           fleet);
    for (Random random(seed); !work(1 + random.below(15));) restart();
    const std::vector<ResultRow> rows = results();
    EXPECT_EQ(rows.size(), 70U);
    EXPECT_EQ(
        distinct(rows,
                 [](const ResultRow& row) { return std::tuple(row.hardware_class, row.point_id, row.trial); })
            .size(),
        rows.size());
    for (const ResultRow& row : rows) {
      EXPECT_LE(param(row.params, "x").number() + param(row.params, "y").number(), 150);
      EXPECT_TRUE(spelled(row.params, "kind") != "c" || row.hardware_class.text.starts_with("one"));
    }
    confirmed += std::ranges::count(answer().answers, true, &Answer::is_confirmed);
  }
  // Fresh trials may refute a choice at the edge of the limit when the budget has no room for another.
  EXPECT_GE(confirmed, 5);
}

TEST_F(Search, EachValueOfPerIsSearchedApartAndZippedValuesStayTogether) {
  submit(sweep("60", "zip: [{u: [1, 2, 3], v: [10, 20, 30]}]", "[kind]"));
  ASSERT_TRUE(work());
  for (const ResultRow& row : results())
    EXPECT_EQ(10 * param(row.params, "u").number(), param(row.params, "v").number());
  EXPECT_THAT(mapped(answer().answers, [](const Answer& one) { return describe(one.per); }),
              ElementsAre("kind=a", "kind=b", "kind=c"));
  EXPECT_EQ(results().size(), 60U);
}

TEST_F(Search, OneThatLostItsMachinesSaysSoAndARetryFinishesIt) {
  for (const size_t jobs : {10U, 26U}) {
    submit(sweep("30"));
    work(jobs - 1);
    // It drains, so that no job is left open.
    carry_out(scheduler->on_heartbeat({"a"}, {.condition = {AgentCondition::State::draining, ""}}, now));
    work(1);
    lose_agents();
    EXPECT_EQ(sweep_progress(database, submission.id)->count(Status::skipped), 1U);
    retry();
    ASSERT_TRUE(work());
    EXPECT_EQ(sweep_progress(database, submission.id)->done(), 30U);
    EXPECT_EQ(sweep_progress(database, submission.id)->count(Status::skipped), 0U);
  }
}

TEST_F(Search, ManyClassesWithTooFewJobsToConfirmStillSpendThemAll) {
  submit(sweep("24"), mapped(std::vector<std::string>{"a", "b", "c", "d"}, [](const std::string& name) {
           return fake_agent(name, fake_hardware(Device::cpu, name));
         }));
  ASSERT_TRUE(work());
  EXPECT_EQ(
      distinct(results(), [](const ResultRow& row) { return std::pair(row.hardware_class, row.point_id); })
          .size(),
      24U);
}

TEST_F(Search, ABudgetOfTimeEndsInTimeAndLeavesOutAnOutage) {
  submit(sweep("1h"));
  work(20);
  now += 86400;
  restart();
  ASSERT_TRUE(work());
  EXPECT_THAT(results().size(), AllOf(testing::Ge(45U), testing::Le(50U)));
  EXPECT_TRUE(answer().answers.at(0).is_confirmed);
}

TEST_F(Search, AGridOfATrillionPointsIsNeverExpanded) {
  submit(sweep("14", "zip: [{p: {from: 1, to: 10000}}, {q: {from: 1, to: 10000}}]"));
  ASSERT_TRUE(work());
  EXPECT_EQ(results().size(), 14U);
}

TEST_F(Search, ItEndsWhenThereIsNothingLeftToTryOrNobodyToTryIt) {
  measure = [](const Job&) { return Figures(); };
  submit(command_sweep(3, "goal: {maximize: speed}\nsearch: {budget: 300}"));
  ASSERT_TRUE(work());
  EXPECT_EQ(results().size(), 3U);
  AgentProfile unwilling = fake_agent("a");
  unwilling.allows_commands = false;
  submit(sweep("300"), {unwilling});
  ASSERT_TRUE(work());
  EXPECT_THAT(mapped(results(), &ResultRow::error), ElementsAre(HasSubstr("--allow-commands")));
}

TEST(SearchSpaces, EveryMoveStaysInItsCellAndNumbersAreInOrder) {
  const auto plan = plan_from(
      "params: {engine: command, command: [x]}\nmatrix: {a: [8, 1, 64, 2], b: [u, v], c: [p, q, r]}\n"
      "goal: {maximize: speed, per: b}\nsearch: 100");
  const std::vector<SearchSpace> cells = SearchSpace::cells_of(*plan);
  ASSERT_EQ(cells.size(), 2U);
  EXPECT_THAT(cells[0].is_ordered(), ElementsAre(true, false));
  EXPECT_THAT(mapped(std::vector<uint64_t>{6, 18, 0, 12},
                     [&](uint64_t combination) { return cells[0].coordinates(combination)[0]; }),
              ElementsAre(0, 64, 149, 255));
  Random random(0);
  for (int round = 0; round < 500; ++round) {
    const uint64_t start = cells[1].any(random);
    std::vector<uint64_t> moves = cells[1].neighbours(start, random);
    moves.push_back(cells[1].nudged(start, random));
    for (const uint64_t move : moves)
      EXPECT_TRUE(move != start && move < 24 && cells[1].contains(move) && !cells[0].contains(move));
  }
}

// ops/benchmarks/search has the rates over many runs.
TEST(SearchProblems, AHundredJobsGetNearTheBestOfHundredsOfThousandsOfPoints) {
  double regret = 0;
  for (const char* name : {"slanted_ridge", "switches", "server_flags"}) {
    const SearchOutcome outcome = simulate_search(search_problem(name, 1), 100, 1, 2);
    EXPECT_LE(outcome.jobs, 100U);
    EXPECT_TRUE(outcome.is_confirmed);
    regret += outcome.regret / 3;
  }
  EXPECT_LT(regret, 0.05);
}

}  // namespace nightbench
