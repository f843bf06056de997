#include "agent/adapters/native_calibration.h"

#include "agent/job/job_runner.h"
#include "engine/model/presets.h"
#include "tests/support/expect.h"
#include "tests/support/fixtures.h"

namespace nightbench {

class Calibrating : public testing::Test {
 protected:
  Calibrating() {
    // Stands in front of the engine, and notes what it is asked to do.
    const Path engine = folder.path() / "nightbench-engine";
    write_file(
        engine,
        fmt::format("#!/bin/sh\nprintf '%s ' \"$1\" >> '{}/asked'\nexec '{}/nightbench-engine' \"$1\"\n",
                    folder.path().native(), program_folder().native()));
    std::filesystem::permissions(engine, std::filesystem::perms::owner_all);
  }

  Result run(Params params) const {
    params.insert({{"model", "m"},
                   {"prompt_len", 3},
                   {"new_tokens", 3},
                   {"warmup", 0},
                   {"repeats", 1},
                   {"threads", 1}});
    const Job job{
        {}, with_defaults(params), 600, "", PinnedModel{.random_config = check_config(Architecture::qwen3)}};
    JobControl control(cancel);
    return runner.run(job, 0, control).value().result;
  }
  std::string tasks_for(const Params& params) const {
    write_file(folder.path() / "asked", "");
    EXPECT_EQ(run(params).error, std::nullopt);
    return read_file(folder.path() / "asked", 1000);
  }

  ScratchFolder folder;
  Wakeup cancel;
  JobRunner runner{
      fake_agent("a"), folder.path(), {folder.path() / "cache"}, [](const std::string&) {}, folder.path()};
};

TEST_F(Calibrating, EachCombinationIsCheckedOnceAndTheDeviceMeasuredOnce) {
  EXPECT_EQ(tasks_for({}), "check limits measure ");
  EXPECT_EQ(tasks_for({{"prompt_len", 5}, {"seed", 1}}), "measure ");
  EXPECT_EQ(tasks_for({{"compile", true}}), "check measure ");
  EXPECT_EQ(tasks_for({{"precision", "int4"}}), "check fingerprint measure ");
  EXPECT_EQ(tasks_for({{"precision", "int4"}}), "measure ");
  runner.profile.slots[0].hardware.driver = "newer";
  EXPECT_EQ(tasks_for({}), "check measure ");

  const Metrics metrics = run({{"precision", "int4"}}).metrics;
  const auto figure = [&](const char* name) { return metrics.at(name).values.at(0); };
  EXPECT_NEAR(figure("decode.bandwidth_share") * figure("limit.bandwidth") / figure("bytes_per_token") /
                  figure("decode.throughput"),
              1, 1e-9);
  EXPECT_GT(figure("quality.logit_error"), 0.01);
}

TEST_F(Calibrating, LimitsFromADisturbedMachineGiveNoShareAndAreMeasuredAgainLater) {
  struct OnBattery : Sensors {
    SensorReading read(const std::vector<std::string>& /*gpus*/) const override {
      return {.on_battery = true};
    }
  };
  const auto quiet = std::exchange(runner.sensors, std::make_shared<OnBattery>());
  EXPECT_EQ(tasks_for({}), "check limits measure ");
  EXPECT_EQ(tasks_for({}), "measure ");
  runner.sensors = quiet;
  for (const char* name : {"decode.bandwidth_share", "prefill.compute_share", "limit.bandwidth"})
    EXPECT_FALSE(run({}).metrics.contains(name));
  const Path doubt = limits_file(runner.models.cache_folder, runner.profile.machine_id, fake_hardware())
                         .replace_extension("disturbed");
  write_file(doubt, std::to_string(std::stod(read_file(doubt, 100)) - 601));
  EXPECT_EQ(tasks_for({}), "limits measure ");
  EXPECT_TRUE(run({}).metrics.contains("decode.bandwidth_share"));
}

TEST_F(Calibrating, AFaultyKernelGetsWrongOutputAndNoSpeed) {
  runner.engine_folder = program_folder() / "faulty";
  for (const Params& params :
       std::vector<Params>{{}, {}, {{"attn_backend", "math"}, {"policy", "controller"}, {"budget", 2}}}) {
    const Result result = run(params);
    EXPECT_EQ(result.status, Status::wrong_output);
    EXPECT_THAT(result.error.value_or(""), HasSubstr("logits differ from the reference's"));
    EXPECT_THAT(result.metrics, testing::IsEmpty());
  }
}

}  // namespace nightbench
