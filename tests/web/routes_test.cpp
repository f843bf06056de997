#include "storage/sweeps.h"
#include "tests/web/dashboard.h"

namespace nightbench {
namespace {

using Routes = Dashboard;

TEST_F(Routes, FollowingNextGivesEachResultOnceThoughMoreArrive) {
  add_trials({{"batch", 1}}, 100);
  add_trials({{"batch", 2}}, 100, [](Result&) {}, 11);
  std::multiset<int> trials;
  int pages = 0;
  for (Json next = "/api/v1/results?filter=batch=2&limit=4"; !next.is_null(); ++pages) {
    const Json answer = parse_json(page(next));
    for (const Json& row : answer["rows"]) trials.insert(row["trial"].get<int>());
    next = answer["next"];
    add_trials({{"batch", 2}}, 100, [](Result&) {}, 1);
  }
  EXPECT_THAT(trials, ElementsAre(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11));
  EXPECT_EQ(pages, 3);
}

TEST_F(Routes, APagedTableStillNamesTheBestOfAllItsPoints) {
  for (int batch = 1; batch <= 5; ++batch) add_trials({{"batch", batch}}, 100.0 * batch);
  const std::string first = page("/sweeps/nightly?limit=2");
  EXPECT_THAT(first, AllOf(HasSubstr(">batch=5</a>"), HasSubstr("1 to 2 of 5")));
  const Json last = data("points?metric=decode.throughput&limit=2&page=3");
  EXPECT_EQ(last["rows"].size(), 1);
  EXPECT_TRUE(last["next"].is_null());
}

TEST_F(Routes, ASweepsSummaryHasTheLeadAndItsInterval) {
  add_trials({{"batch", 1}}, 100);
  add_trials({{"batch", 2}}, 125);
  const Json best = data("sweeps/nightly")["summary"]["best"].at(0);
  EXPECT_EQ(best["params"]["batch"], 2);
  EXPECT_EQ(best["runner_up"]["params"]["batch"], 1);
  EXPECT_NEAR(best["lead"], 1.25, 1e-3);
  EXPECT_LT(best["lead_low"], best["lead"]);
  EXPECT_GT(best["lead_high"], best["lead"]);
  EXPECT_EQ(data("sweeps")["rows"].at(0)["sweep_id"], "aaaaaaaaaaaa");
}

TEST_F(Routes, TheDownloadHasEveryMatchingResult) {
  add_trials({{"batch", 1}}, 100);
  add_trials({{"batch", 2}}, 100, [](Result&) {}, 70);
  const Reply reply = visit("/explore.csv?filter=batch=2");
  std::string csv;
  reply.stream([&](std::string_view piece) { csv += piece; });
  EXPECT_EQ(std::ranges::count(csv, '\n'), 71);
  EXPECT_EQ(between(csv, ",decode.throughput,", "\n").size(), 70);
}

TEST_F(Routes, AMistakeIsAnErrorInJson) {
  const Reply reply = visit("/api/v1/results?filter=status=(");
  EXPECT_EQ(reply.status, 400);
  EXPECT_EQ(reply.type, "application/json");
  EXPECT_THAT(parse_json(reply.body).at("error").get<std::string>(), HasSubstr("status=("));
}

TEST_F(Routes, TooManyResultsAreNeverSummedUpInPart) {
  add_trials({{"batch", 1}}, 900);
  add_trials({{"batch", 3}}, 0, ending(Status::timeout, "too slow"), 1);
  {
    Transaction bulk(database);
    add_trials({{"batch", 2}}, 100, [](Result&) {}, static_cast<int>(kMostResultsAtOnce));
    bulk.commit();
  }
  EXPECT_THAT(page("/sweeps/nightly"),
              AllOf(Not(HasSubstr("Best by")), HasSubstr("at most 10000 results"), HasSubstr("too slow")));
  EXPECT_EQ(visit("/api/v1/points").status, 400);
  EXPECT_THAT(visit("/checkpoints/aaaaaaaa").body, HasSubstr("nightbench audit"));
  EXPECT_EQ(data("points?metric=decode.throughput&filter=batch=1")["rows"].size(), 1);
  EXPECT_EQ(between(page("/explore"), "href=\"/results/", "\"").size(), 50);
}

TEST_F(Routes, NoControlCharacterReachesJsonOrPrometheusRaw) {
  const std::string name = "a\x1b[2J\x7f\xc2\x9b\rb";
  insert_sweep(database, {.id = {"aaaaaaaaaaaa"}}, name, 7);
  add_trials({{"x", name}}, 100);
  for (const char* route : {"/metrics", "/api/v1/sweeps", "/api/v1/results", "/api/v1/results/last"}) {
    EXPECT_EQ(page(route).find_first_of("\x1b\x7f\x9b\r"), std::string::npos) << route;
  }
  EXPECT_EQ(data("sweeps")["rows"][0]["name"], name);
}

}  // namespace
}  // namespace nightbench
