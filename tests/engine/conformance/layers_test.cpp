// What mixtures of experts, delta nets and windows do, beyond the logits of each architecture's small model.

#include <set>

#include "engine/model/cost.h"
#include "tests/engine/conformance/on_backend.h"

namespace nightbench {

using Mixtures = OnBackend;

TEST_F(Mixtures, CountTheExpertsThatRanAndCostOnlyThose) {
  use_model(check_config(Architecture::qwen3_5_moe_text));
  const Workload job = workload({{"batch", 2}, {"prompt_len", 3}, {"new_tokens", 2}});
  const auto loaded = load_within_memory(*backend, job);
  const auto session = loaded->start(job.settings);
  for (const size_t steps : {1U, 2U}) {
    Generation generation(steps, 2);
    session->generate(seeded_tokens(0, 0, 6, 211), generation);
    const std::vector<int32_t> chosen = session->chosen_experts();
    ASSERT_EQ(chosen.size(), 2 * 2 * (steps == 1 ? 3 : 1) * 2);
    const auto middle = chosen.begin() + std::ssize(chosen) / 2;
    EXPECT_EQ(generation.work.back().layer_experts,
              std::set(chosen.begin(), middle).size() + std::set(middle, chosen.end()).size());
  }
  const auto bytes = [&](size_t experts) {
    return step_cost(job.model, job.settings, job.settings.shape(3, 1), {.layer_experts = experts}).bytes;
  };
  EXPECT_EQ(bytes(7) - bytes(4), 3 * (3 * 54 * 21 * sizeof(float)));
}

TEST_F(Mixtures, AgreeWithMoreExpertsThanAWarpHasLanesAndWithOne) {
  for (const auto& [experts, kept] : std::map<int, int>{{1, 1}, {70, 34}}) {
    use_model(fmt::format(
        R"({{"model_type": "qwen3_moe", "vocab_size": 23, "hidden_size": 8, "num_hidden_layers": 1,
        "num_attention_heads": 1, "num_key_value_heads": 1, "moe_intermediate_size": 3, "norm_topk_prob": true,
        "num_experts": {}, "num_experts_per_tok": {}}})",
        experts, kept));
    expect_agreement({{"prompt_len", 19}, {"new_tokens", 2}, {"threads", 3}});
  }
}

using DeltaNets = OnBackend;

TEST_F(DeltaNets, AgreeAroundTheEdgesOfChunks) {
  use_model(check_config(Architecture::qwen3_5_text));
  for (const int tokens : {1, 2, 15, 16, 17, 64, 65})
    expect_agreement({{"prompt_len", tokens}, {"new_tokens", 3}, {"batch", tokens < 16 ? 3 : 1}});
}

TEST_F(DeltaNets, AgreeWithTheHeadsOfRealModelsAndNoAttention) {
  use_model(R"({"model_type": "qwen3_5_text", "vocab_size": 3, "hidden_size": 8, "intermediate_size": 8,
      "num_hidden_layers": 1, "linear_num_key_heads": 1, "linear_num_value_heads": 2, "linear_value_head_dim": 136})");
  expect_agreement({{"prompt_len", 70}, {"new_tokens", 2}});
  for (const Params& params : std::vector<Params>{
           {{"attn_backend", "math"}}, {{"dynamic", false}}, {{"dynamic_length_multiplier", 4}}})
    EXPECT_THAT(error_of([&] { workload(params); }), HasSubstr("no attention layer"));
}

using Windows = OnBackend;

// The window is 7. A cache that is shorter never comes round.
TEST_F(Windows, AgreeAsTheirCacheFillsAndComesRound) {
  use_model(check_config(Architecture::gpt_oss));
  for (const std::string& kernel : all_names<AttentionKernel>()) {
    for (const int tokens : {1, 7, 8})
      expect_agreement(
          {{"attn_backend", kernel}, {"prompt_len", tokens}, {"new_tokens", 10}, {"dynamic", tokens > 1}});
  }
  expect_agreement({{"prompt_len", 2}, {"new_tokens", 3}});
}

TEST_F(Windows, AreAllThatTheirLayersKeep) {
  use_model(R"({"model_type": "mistral", "vocab_size": 23, "hidden_size": 64, "intermediate_size": 8,
      "num_hidden_layers": 4, "num_attention_heads": 1, "num_key_value_heads": 1, "sliding_window": 16})");
  const Workload job = workload({{"max_sequence_len", 10'000}});
  EXPECT_EQ(cache_bytes(job.model.config, job.settings), 4 * 2 * 16 * 64 * sizeof(float));
  const auto loaded = load_within_memory(*backend, job);
  backend->take_memory_peaks();
  const double before = backend->take_memory_peaks().allocated.value();
  const auto session = loaded->start(job.settings);
  constexpr double kWholeCache = 4.0 * 2 * 10'000 * 64 * sizeof(float);
  EXPECT_LT(backend->take_memory_peaks().allocated.value() - before, kWholeCache / 4);
}

}  // namespace nightbench
