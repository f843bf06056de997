#include "web/report.h"

#include "tests/web/dashboard.h"

namespace nightbench {
namespace {

class MailedReport : public Dashboard {
 protected:
  // What follows its scripts.
  std::string report(const std::string& filter = "", size_t sweeps = 20) {
    const std::string html =
        report_html(file, {filter, sweeps}, [&](const std::string& text) { said += text; });
    return html.substr(html.rfind("</head>"));
  }
  static std::vector<std::string> pages_of(const std::string& report) {
    return between(report, R"(<div class="page" id=")", "\"");
  }

  std::string said;
};

TEST_F(MailedReport, OpensOnTheNewestSweepAndEveryLinkStaysInTheFile) {
  add_trials({{"batch", 1}}, 100, in_sweep("111111111111"));
  add_trials({{"batch", 1}}, 90);
  const std::string html = report();
  const std::vector<std::string> pages = pages_of(html);
  EXPECT_EQ(pages.front(), "/sweeps/aaaaaaaaaaaa");
  EXPECT_THAT(pages, testing::IsSupersetOf({"/", "/fleet", "/history", "/explore", "/sweeps/111111111111"}));
  EXPECT_THAT(pages, testing::Contains("/checkpoints/" + std::string(64, 'a')));
  EXPECT_THAT(pages, testing::Contains(testing::StartsWith("/results/")).Times(12));
  for (const std::string& link : between(html, " href=\"", "\"")) {
    if (link == "#content" || link.starts_with("data:text/csv")) continue;
    EXPECT_THAT(pages, testing::Contains(link.substr(1))) << link;
  }
  EXPECT_EQ(said, "");
}

TEST_F(MailedReport, AFilterKeepsOtherSweepsOut) {
  add_trials({{"model", "unannounced"}}, 100, [](Result& result) {
    result.job.sweep_id = {"111111111111"};
    result.checkpoint.value().sha256 = std::string(64, 'b');
  });
  add_trials({{"model", "public"}}, 90);
  EXPECT_THAT(report(), HasSubstr("unannounced"));
  EXPECT_THAT(report("model = public"), Not(HasSubstr("unannounced")));
  EXPECT_THAT(pages_of(report("", 1)), Not(testing::Contains("/sweeps/111111111111")));
  EXPECT_EQ(error_of([&] { report("model = other"); }), "no result matches");
}

TEST_F(MailedReport, AFilterHidesNoChangeAndVouchesOnlyForWhatItSelects) {
  for (const int batch : {1, 2, 3}) add_trials({{"batch", batch}}, 100, in_sweep("111111111111"));
  add_trials({{"batch", 1}}, 50);
  add_trials({{"batch", 2}}, 0, ending(Status::failed, "it broke"));
  EXPECT_THAT(report("sweep = aaaaaaaaaaaa"), HasSubstr(": 1 worse, 1 now failing, 1 only in that run."));
  EXPECT_THAT(report("sweep = aaaaaaaaaaaa and batch = 1"),
              AllOf(HasSubstr(": 1 worse."), Not(HasSubstr("Nothing failed"))));
  EXPECT_THAT(report("batch != 2"), HasSubstr(": 1 worse, 1 only in that run."));
}

TEST_F(MailedReport, StaysSmallEnoughToMailAndSaysWhatItLeftOut) {
  for (int job = 0; job < 45; ++job)
    insert_result(database, fake_result(std::to_string(job), {}, {}), std::string(50'000, '"'));
  const std::string html = report();
  EXPECT_LT(html.size(), 9'000'000);
  EXPECT_THAT(said, HasSubstr("small enough to mail"));
  EXPECT_NE(html.find("Some results have no page here"), std::string::npos);
}

TEST_F(MailedReport, WithAFilterItHasNothingOfTheResultsThatAreLeftOut) {
  add_trials({{"batch", 1}}, 100);
  add_trials({{"batch", 2}}, 100, [](Result& result) {
    result.job.sweep_id = {"bbbbbbbbbbbb"};
    result.job.sweep_name = "unannounced";
    result.machine_name = "unreleased-box";
    result.finished_at = iso_time(1.9e9);
  });
  const auto report = [&](const std::string& filter) {
    return report_html(file, {filter}, [](const std::string&) {});
  };
  EXPECT_THAT(report(""), AllOf(HasSubstr("unreleased-box"), HasSubstr("unannounced")));
  EXPECT_THAT(report("batch=1"), AllOf(Not(HasSubstr("unreleased-box")), Not(HasSubstr("unannounced"))));
  for (const std::string& page : pages_of(report("batch=1")))
    EXPECT_THAT(page, Not(testing::AnyOf("/fleet", testing::StartsWith("/checkpoints/"))));
}

}  // namespace
}  // namespace nightbench
