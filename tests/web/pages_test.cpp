#include "tests/web/dashboard.h"

namespace nightbench {
namespace {

TEST_F(Dashboard, ShowsHowToStartAndMakesNoDatabase) {
  const DatabasePath missing(folder.path() / "none.db");
  Site empty(missing);
  EXPECT_THAT(empty.answer({"/"}).body, AllOf(HasSubstr("No results yet"), HasSubstr("nightbench run")));
  for (const char* place : {"/fleet", "/history", "/checkpoints", "/explore", "/explore?view=points",
                            "/metrics", "/api/v1/sweeps", "/api/v1/points", "/api/v1/results",
                            "/api/v1/history", "/api/v1/checkpoints", "/api/v1/fleet", "/api/v1/timeline"})
    EXPECT_EQ(empty.answer(Address::parse(place)).status, 200) << place;
  EXPECT_FALSE(std::filesystem::exists(missing.file()));
}

TEST_F(Dashboard, ASweepsPageGivesTheAnswerBeforeTheCharts) {
  add_trials({{"batch", 1}}, 100, in_sweep("111111111111"));
  add_trials({{"batch", 2}}, 200, in_sweep("111111111111"));
  add_trials({{"batch", 1}}, 100);
  add_trials({{"batch", 2}}, 150, [](Result& result) {
    if (result.job.trial == 1) result.flags = {Flag::throttled};
  });
  add_trials({{"batch", 4}}, 0, ending(Status::oom, "no room"), 2);
  const std::string sweep = page("/sweeps/nightly");
  EXPECT_THAT(between(sweep, "<h2>", "</h2>"),
              ElementsAre(HasSubstr("Worse than"), "Best by decode.throughput", "Since it last ran",
                          "What failed", "What was flagged", "Charts", "Points"));
  EXPECT_THAT(under("Best by decode.throughput", sweep),
              AllOf(HasSubstr(">batch=2</a>"), HasSubstr("1.500x ["), HasSubstr("ahead of batch=1"),
                    HasSubstr("95% interval"), HasSubstr("throttled")));
  EXPECT_THAT(under("Since it last ran", sweep),
              AllOf(HasSubstr("1 worse, 1 the same, 1 new"), HasSubstr("0.750")));
  EXPECT_THAT(under("What failed", sweep), AllOf(HasSubstr(">oom<"), HasSubstr("no room"), HasSubstr(">2<")));
  EXPECT_EQ(page("/sweeps/aaaa"), sweep);
}

TEST_F(Dashboard, AResultsPageMarksWarmupsAndSaysHowToReproduceIt) {
  const Result result = fake_result("1", {}, {{"generate.latency", {"s", {0.9, 0.2, 0.3}, {0}}}});
  insert_result(database, result, "a line of <log>");
  const std::string shown = page("/results/" + result.id.text);
  EXPECT_THAT(shown, AllOf(HasSubstr("nightbench reproduce " + result.id.text),
                           HasSubstr("a line of &lt;log&gt;"), HasSubstr(std::string(40, 'c'))));
  const Json chart = charts_in(shown).at(0);
  EXPECT_EQ(chart["y"]["title"], "generate.latency (ms)");
  EXPECT_EQ(chart["series"][0]["marks"], parse_json(R"([{"x": 2, "y": 200}, {"x": 3, "y": 300}])"));
  EXPECT_EQ(chart["series"][1]["name"], "warm-up");
  EXPECT_EQ(chart["series"][1]["marks"], parse_json(R"([{"x": 1, "y": 900}])"));
}

TEST_F(Dashboard, HistoryMarksAChangeAndSaysWhatElseChangedThere) {
  for (int commit = 0; commit < 12; ++commit) {
    add_trials({}, commit < 7 ? 100 : 80, [&](Result& result) {
      result.code = {.commit = sha256(std::to_string(commit)).substr(0, 40),
                     .dirty = false,
                     .compiler = commit < 7 ? "g++ 12" : "g++ 13",
                     .commit_number = commit};
    });
  }
  const std::string history = page("/history");
  const Json chart = charts_in(history).at(0);
  EXPECT_EQ(chart["series"][0]["marks"].size(), 12);
  EXPECT_THAT(page("/history?by=time"), HasSubstr("sweep, by its start"));
  EXPECT_EQ(chart["rules"], Json({6.5}));
  EXPECT_THAT(between(history, "<li>", "</li>"),
              ElementsAre(AllOf(HasSubstr(sha256("7").substr(0, 7)), HasSubstr("g++ 13"))));
}

TEST_F(Dashboard, ACheckpointsPageHasTheAuditsVerdictAndFindings) {
  add_trials({}, 100, [](Result& result) { result.code.dirty = true; });
  const Json audit = data("checkpoints/aaaaaaaa");
  ASSERT_FALSE(audit["findings"].empty());
  EXPECT_THAT(page("/checkpoints"), HasSubstr("/checkpoints/" + std::string(64, 'a')));
  const std::string shown = page("/checkpoints/aaaaaaaa");
  EXPECT_THAT(shown, HasSubstr("The verdict is " + audit["verdict"].get<std::string>()));
  for (const Json& finding : audit["findings"])
    EXPECT_THAT(under("Findings", shown), HasSubstr(Html(finding["message"].get<std::string>()).markup()));
}

TEST_F(Dashboard, ExploreTellsResultsApartThoughOneHasADefault) {
  for (const int batch : {1, 2}) add_trials({{"batch", batch}, {"prompt_len", 9}}, 100, [](Result&) {}, 1);
  EXPECT_THAT(between(page("/explore"), "<span class=\"setting\">", "<"), ElementsAre("batch=2", "batch=1"));
}

TEST_F(Dashboard, AMistakeInTheAddressIsNamedAndAFilterCanBeMended) {
  add_trials({{"batch", 2}}, 100);
  const Reply wrong = visit("/explore?filter=bacth>1");
  EXPECT_EQ(wrong.status, 400);
  EXPECT_THAT(wrong.body, AllOf(HasSubstr("value=\"bacth&gt;1\""), HasSubstr("did you mean")));
  for (const char* place : {"/nowhere", "/sweeps/none", "/results/0123", "/checkpoints/ffffffff",
                            "/checkpoints/x", "/api/v1/none", "/api/v1/results/0123"})
    EXPECT_EQ(visit(place).status, 404) << place;
  for (const char* place : {"/?page=0", "/explore?limit=1001", "/explore?view=x", "/history?by=x",
                            "/sweeps/nightly?metric=none", "/explore.csv?filter=batch=9"})
    EXPECT_EQ(visit(place).status, 400) << place;
}

TEST_F(Dashboard, WhatUsersWroteStaysTextOnEveryPageThatALinkLeadsTo) {
  const std::string hostile = "\"><u>x</u></script>";
  for (const char* sweep : {"111111111111", "222222222222"}) {
    const auto named = [&](Result& result) {
      result.job.sweep_id = {sweep};
      result.job.sweep_name = hostile;
      result.machine_name = hostile;
      result.hardware = fake_hardware(Device::cpu, hostile);
      result.metrics[hostile] = {hostile, {1, 2}, {}};
      if (result.job.trial == 3) ending(Status::failed, hostile)(result);
    };
    for (const int batch : {1, 2}) {
      add_trials({{"batch", batch}, {"model", hostile}}, 100, named, 3);
      add_trials({{"batch", batch}, {"model", "plain"}}, 100, named, 3);
    }
  }
  std::vector<std::string> places = {"/", Address{"/sweeps/2222", {{"metric", hostile}}}.text()};
  for (size_t next = 0; next < places.size(); ++next) {
    const std::string shown = page(places[next]);
    ASSERT_THAT(shown, Not(HasSubstr("<u>"))) << places[next];
    for (std::string link : between(shown, "<a href=\"", "\"")) {
      if (const size_t at = link.find("&amp;"); at != std::string::npos) link.erase(at + 1, 4);
      if (!link.starts_with("/api/") && std::ranges::count(places, link) == 0) places.push_back(link);
    }
  }
  EXPECT_GT(places.size(), 24);
}

}  // namespace
}  // namespace nightbench
