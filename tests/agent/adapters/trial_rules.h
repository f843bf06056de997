#pragma once

#include "tests/agent/running.h"

namespace nightbench {

// What must hold for every engine. An adapter's test calls expect_trial_rules() with a job of its engine.
class TrialRules : public Running {
 protected:
  // `job` needs its engine, its model and whatever else that engine requires.
  void expect_trial_rules(Job job) const {
    for (const auto& [warmups, repeats] : {std::pair(0, 1), std::pair(2, 3)}) {
      job.params["warmup"] = warmups;
      job.params["repeats"] = repeats;
      const Result result = run(job).result;
      ASSERT_EQ(result.status, Status::ok) << result.error.value_or("");
      for (const char* metric : {"prefill.throughput", "decode.throughput"}) {
        const Samples& samples = result.metrics.at(metric);
        EXPECT_EQ(samples.unit, "tokens/s");
        EXPECT_THAT(samples.measured(), AllOf(testing::SizeIs(repeats), testing::Each(testing::Gt(0))))
            << metric;
        // Warm-ups are kept, marked, and come first.
        EXPECT_THAT(samples.warmups, AllOf(testing::SizeIs(warmups), testing::Each(testing::Lt(warmups))))
            << metric;
      }
    }
  }

  Job job_of(Params params) const {
    params.insert({{"prompt_len", 4}, {"new_tokens", 4}, {"threads", 1}});
    return {{}, with_defaults(params), 60, folder.path(), std::nullopt};
  }
};

}  // namespace nightbench
