#include "core/fingerprint.h"
#include "engine/measure/fingerprint.h"
#include "engine/measure/trial.h"
#include "tests/engine/conformance/on_backend.h"

namespace nightbench {

class WholeTrial : public OnBackend {
 protected:
  Result measure(Params params, const Calibration& calibration = {}) const {
    params.insert({{"warmup", 0}, {"repeats", 1}, {"new_tokens", 2}});
    const Workload job = workload(params);
    Result result;
    result.status = Status::ok;
    result.params = job.params;
    run_trial(
        *backend, job, calibration, [&](const Event& event) { apply_events(event_line(event), result); },
        0.01);
    return result;
  }
};

TEST_F(WholeTrial, HasAFingerprintThatHoldsAcrossDevices) {
  const Result result = measure({{"compile", true}, {"repeats", 2}, {"policy", "controller"}, {"budget", 3}});
  EXPECT_EQ(result.status, Status::ok) << result.error.value_or("");
  EXPECT_LT(relative_error(result.output.fingerprint.value(), exact_fingerprint(workload({}))), 2e-5);
}

TEST_F(WholeTrial, OfWeightsThatGiveNoNumbersIsWrongOutput) {
  std::string bytes = read_file(folder.path() / "model.safetensors", 1 << 24);
  bytes.replace(
      static_cast<size_t>(parse_safetensors(bytes).at("model.norm.weight").bytes.data() - bytes.data()), 4,
      "\xFF\xFF\xFF\x7F");
  write_file(folder.path() / "model.safetensors", bytes);
  for (const std::string& precision : precisions())
    EXPECT_EQ(measure({{"precision", precision}, {"prompt_len", 1}}).status, Status::wrong_output)
        << precision;
}

TEST_F(WholeTrial, UnderMathHoldsTheWholeScoreMatrixButOnlyInPrefill) {
  use_model(R"({"model_type": "llama", "vocab_size": 23, "hidden_size": 4, "intermediate_size": 4,
      "num_hidden_layers": 1, "num_attention_heads": 1})");
  constexpr double kScores = 600 * 600 * sizeof(float);
  const Metrics math = measure({{"attn_backend", "math"}, {"prompt_len", 600}}).metrics;
  const Metrics chunked = measure({{"attn_backend", "mem_efficient"}, {"prompt_len", 600}}).metrics;
  const double whole = math.at("prefill.max_allocated").values.at(0);
  EXPECT_GT(whole - math.at("decode.max_allocated").values.at(0), 0.9 * kScores);
  EXPECT_GT(whole - chunked.at("prefill.max_allocated").values.at(0), 0.4 * kScores);
}

}  // namespace nightbench
