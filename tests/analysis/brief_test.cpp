#include "analysis/brief.h"

#include "tests/analysis/stored_results.h"
#include "views/brief_text.h"

namespace nightbench {
namespace {

class MorningBrief : public StoredResults {
 protected:
  Brief brief() { return brief_of(database, {{"aaaaaaaaaaaa"}}); }
  std::string text() { return join(brief_lines(brief()), "\n"); }
};

TEST_F(MorningBrief, ALeadIsAFactorAboveOneWhicheverWayIsBetter) {
  const auto as_latency = [](Result& result) {
    result.metrics = {{"generate.latency", {"s", result.metrics.at("decode.throughput").values, {}}}};
  };
  add_trials({{"precision", "fp32"}}, 4, as_latency);
  add_trials({{"precision", "bf16"}}, 2, as_latency);
  EXPECT_THAT(text(), AllOf(HasSubstr("\n  precision=bf16: "), HasSubstr("2.000x [1.99"),
                            HasSubstr("] ahead of precision=fp32"), Not(HasSubstr("different work"))));
}

TEST_F(MorningBrief, AWinnerWithinTheMarginOrFromOneTrialIsNotCalledClear) {
  add_trials({{"precision", "fp32"}}, 100);
  add_trials({{"precision", "bf16"}}, 100.1);
  EXPECT_THAT(text(), AllOf(HasSubstr("No winner"), HasSubstr("it is level with the next")));
  add_trials({{"precision", "fp16"}}, 200, [](Result&) {}, 1);
  EXPECT_THAT(text(), HasSubstr("too few trials to tell"));
}

TEST_F(MorningBrief, ItHoldsASweepAgainstTheLastOneOfItsName) {
  add_trials({{"batch", 1}}, 5, in_sweep("000000000000"));
  const Change last = in_sweep("111111111111");
  for (const int batch : {1, 2, 3, 4, 6}) add_trials({{"batch", batch}}, 100, last);
  add_trials({{"batch", 5}}, 0, [&](Result& result) {
    last(result);
    ending(Status::oom, "no room")(result);
  });
  add_trials({{"batch", 1}}, 7, [](Result& result) {
    result.job.sweep_id = {"222222222222"};
    result.job.sweep_name = "another";
  });
  const Change upgraded = at_commit(std::string(40, 'd'));
  for (const auto& [batch, speed] : {std::pair(1, 100), {2, 130}, {3, 80}, {5, 100}, {7, 100}})
    add_trials({{"batch", batch}}, speed, upgraded);
  add_trials({{"batch", 4}}, 0, ending(Status::failed, "it broke"));
  EXPECT_THAT(text(),
              AllOf(HasSubstr("as 111111111111: 1 worse, 1 faster, 1 the same, 1 now failing, 1 no "
                              "longer failing, 1 new, 1 only in that run."),
                    HasSubstr("batch=3 commit=dddddddddddd: decode.throughput is 20.0% lower"),
                    HasSubstr("faster: batch=2"), HasSubstr("now failing: batch=4"), HasSubstr("ddddddd")));
}

TEST_F(MorningBrief, APointThatFailedAndWasThenCancelledIsOnePoint) {
  add_trials({{"batch", 1}}, 100);
  add_trials({{"batch", 2}}, 0, ending(Status::oom, "no room"), 2);
  add_trials({{"batch", 2}}, 0, [](Result& result) {
    ending(Status::cancelled, "it was cancelled")(result);
    result.code = {};
    result.checkpoint.reset();
  });
  const std::vector<PointSummary> points = brief().points;
  ASSERT_EQ(points.size(), 2);
  EXPECT_EQ(points[1].error, "no room");
  EXPECT_EQ(name_of(points[1].example.status), "oom");
}

TEST_F(MorningBrief, ATemporaryNameOrAnAddressMakesNoNewCause) {
  for (const char* error :
       {"no /tmp/tmp.aB3x/w at 0x7fa0", "no /tmp/tmp.Zq/w at 0x55c1", "no /var/tmpk_9/w", "no /var/tmpxy/w"})
    add_trials({}, 0, ending(Status::failed, error), 1);
  EXPECT_EQ(brief().failures.size(), 2);
}

TEST_F(MorningBrief, FailuresThatDifferOnlyInAmountsHaveOneCause) {
  int batch = 0;
  for (const char* error : {"needs 1.5 GiB, of 900 MiB", "exited with status 1", "needs 12 GiB, of 1.1 GiB",
                            "exited with status 2", "no int4 here", "no int8 here"})
    add_trials({{"batch", ++batch}}, 0, ending(Status::failed, error), 2);
  const std::vector<Trouble> failures = brief().failures;
  ASSERT_EQ(failures.size(), 5);
  EXPECT_EQ(failures[0].results, 4);
  EXPECT_EQ(failures[0].cause, "needs 12 GiB, of 1.1 GiB");
  EXPECT_THAT(failures[0].machines, ElementsAre("box"));
}

}  // namespace
}  // namespace nightbench
