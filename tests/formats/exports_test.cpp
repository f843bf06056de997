#include "formats/exports.h"

#include "base/json.h"
#include "core/metrics.h"
#include "tests/support/expect.h"
#include "tests/support/fixtures.h"

namespace nightbench {
namespace {

// Batch 2, prompt 8 and 3 tokens: a cold run, and then runs that prefill in 1 and in 3 seconds.
Result generated(Params params) {
  params.insert({{"model", "m"}, {"batch", 2}, {"prompt_len", 8}, {"new_tokens", 3}});
  Result result = fake_result("j", params, {});
  for (const GenerationEvent& run :
       std::vector<GenerationEvent>{{{10, 20, 30}, true}, {{1, 1.5, 2}}, {{3, 3.5, 6}}, {{1, 4}, false, 2}}) {
    add_generation(result.metrics, run, 2, 8);
  }
  result.model.hidden_size = 256;
  return result;
}

}  // namespace

TEST(Exports, StepsListEveryRunFromColdAndOnlyWarmThroughputs) {
  const Result result =
      generated({{"decode_steps", Value::List{2}}, {"dynamic", false}, {"attn_backend", "math"}});
  EXPECT_EQ(
      parse_json(steps_json(std::vector{result})),
      parse_json(R"j({"(max_new_tokens=3, dynamic=False, dynamic_length_multiplier=0, attn_backend=math)":
      {"compile_3_steps": {"time": [30, 2, 6], "throughput": [3, 1]}, "decode_2_steps": {"time": [4], "throughput": [1]}}})j"));
  EXPECT_EQ(
      parse_json(steps_ms_json(std::vector{result})),
      parse_json(
          R"j({"(dim=256, max_sequence_len=11, dynamic=False, dynamic_length_multiplier=0, attn_map=math)":
      {"compile_3_steps": [30000, 2000, 6000], "decode_2_steps": [4000]}})j"));
}

TEST(Exports, StepsOfSeveralPointsAreOneIndentedObject) {
  const std::string text = steps_json(std::vector{generated({{"batch", 2}}), generated({{"batch", 1}})});
  const auto read = nlohmann::ordered_json::parse(text);
  EXPECT_EQ(read.size(), 2U);
  EXPECT_EQ(read.dump(4) + "\n", text);
}

TEST(Exports, NoPointHidesAnother) {
  Result elsewhere = generated({{"precision", "int8"}});
  elsewhere.job.hardware_class = {"other"};
  EXPECT_THAT(steps_json(std::vector{generated({}), elsewhere}),
              HasSubstr("attn_backend=flash, precision=int8, hardware_class=other)"));
  EXPECT_THAT(error_of([&] { optimum_benchmark_json(std::vector{generated({}), elsewhere}); }),
              HasSubstr("differ in precision, hardware_class"));
  EXPECT_THAT(error_of([&] { policy_json(std::vector{generated({}), elsewhere}); }),
              HasSubstr("differ in precision, hardware_class"));
  EXPECT_THAT(error_of([] { steps_json(std::vector{fake_result("j", {}, {})}); }),
              HasSubstr("needs the samples of generate.latency"));
}

TEST(Exports, OptimumBenchmarkHasItsOwnDefinitions) {
  Result result = generated({});
  result.metrics["prefill.max_ram"] = {"B", {5e6}, {}};
  result.metrics["decode.energy"] = {"J", {3.6e6}, {}};
  Json report = parse_json(optimum_benchmark_json(std::vector{result}));
  EXPECT_DOUBLE_EQ(report["prefill"]["latency"].at("stdev").get<double>(), 1);
  report["prefill"]["latency"].erase("stdev");
  EXPECT_EQ(
      report.at("prefill"),
      parse_json(
          R"({"memory": {"unit": "MB", "max_ram": 5, "max_vram": null, "max_reserved": null, "max_allocated": null},
      "latency": {"unit": "s", "mean": 2, "values": [1, 3]}, "throughput": {"unit": "tokens/s", "value": 8},
      "energy": null, "efficiency": null})"));
  EXPECT_EQ(report.at("decode").at("throughput").at("value"), 2);
  EXPECT_EQ(report.at("per_token").at("throughput").at("value"), 2);
  EXPECT_EQ(report.at("decode").at("energy").at("total"), 1);
  EXPECT_EQ(report.at("decode").at("efficiency").at("value"), 4);
}

TEST(Exports, PolicyRecordsSummariseTokensInMilliseconds) {
  Result dense = generated({{"policy", "dense_forced"}, {"budget", 4}, {"device", "metal"}});
  dense.metrics["ops_per_token"] = {"ops", {1234}, {}};
  dense.code.commit.reset();
  Result controller = generated({{"policy", "controller"}, {"budget", 8}, {"device", "metal"}});
  controller.code.commit.reset();
  Json file = parse_json(policy_json(std::vector{dense, controller}));
  EXPECT_EQ(file.at("device"), "mps");
  EXPECT_EQ(file.at("code_commit"), "unknown");
  EXPECT_EQ(file.at("analytic_ops_per_token"), parse_json(R"({"4_dense": 1234})"));
  EXPECT_FALSE(file.at("records").at(1).contains("forced_k"));
  EXPECT_DOUBLE_EQ(file["records"][0].at("p95_ms").get<double>(), 2200);
  file["records"][0].erase("p95_ms");
  EXPECT_EQ(
      file["records"][0],
      parse_json(
          R"({"policy": "dense_forced", "batch": 2, "budget": 4, "forced_k": 1, "median_ms": 500, "mean_ms": 1000, "n": 4, "cache_bytes": null})"));
}

}  // namespace nightbench
