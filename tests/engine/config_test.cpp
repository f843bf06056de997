#include "engine/model/config.h"

#include "base/json.h"
#include "base/ranges.h"
#include "engine/model/model.h"
#include "engine/model/presets.h"
#include "tests/support/expect.h"

namespace nightbench {
namespace {

ModelConfig config_with(const std::string& base, const std::string& changes) {
  Json config = parse_json(presets().at(base));
  config.merge_patch(parse_json(changes));
  return parse_config(config.dump(), "config.json");
}

}  // namespace

TEST(Config, OldAndNewSpellingsAgree) {
  const ModelConfig old = config_with("llama-1b", "{}");
  const ModelConfig current = config_with(
      "llama-1b", R"({"rope_theta": null, "rope_scaling": null, "torch_dtype": null, "dtype": "bfloat16",
      "rope_parameters": {"rope_type": "llama3", "rope_theta": 5e5, "factor": 32, "low_freq_factor": 1, "high_freq_factor": 4,
      "original_max_position_embeddings": 8192}})");
  EXPECT_EQ(current.attention[0].rotation.frequencies, old.attention[0].rotation.frequencies);
  EXPECT_EQ(current.dtype, FloatType::bf16);
  EXPECT_EQ(old.attention[0].rotation.frequencies.front(), 1);
  EXPECT_FLOAT_EQ(old.attention[0].rotation.frequencies.back(),
                  static_cast<float>(std::pow(5e5, -31.0 / 32) / 32));
}

TEST(Config, WindowsFollowEachFamilysRules) {
  const auto windows = [](const std::string& keys) {
    const ModelConfig config = config_with("tiny", R"({"architectures": null, )" + keys + "}");
    return mapped(config.layers,
                  [&](const LayerConfig& layer) { return config.attention[*layer.attention].window; });
  };
  EXPECT_THAT(windows(R"("model_type": "mistral")"), ElementsAre(4096, 4096));
  EXPECT_THAT(windows(R"("model_type": "qwen2", "sliding_window": 8, "max_window_layers": 0)"),
              ElementsAre(0, 0));
  EXPECT_THAT(
      windows(
          R"("model_type": "qwen3", "sliding_window": 8, "use_sliding_window": true, "layer_types": ["sliding_attention", "full_attention"])"),
      ElementsAre(8, 0));
}

TEST(Config, AFeatureThatIsLackingIsRefusedByName) {
  const std::vector<std::array<std::string, 3>> cases = {
      {"tiny", R"({"model_type": "gemma2"})", "gemma2"},
      {"tiny", R"({"architectures": ["LlamaForSequenceClassification"]})", "architectures"},
      {"tiny", R"({"rope_scaling": {"type": "longrope", "factor": 4}})", "longrope"},
      {"tiny", R"({"partial_rotary_factor": 0.5})", "partial_rotary_factor"},
      {"gemma3-1b", R"({"attn_logit_softcapping": 50})", "attn_logit_softcapping"},
      {"gemma3-1b", R"({"use_bidirectional_attention": true})", "use_bidirectional_attention"},
      {"gemma4-31b", R"({"use_bidirectional_attention": "all"})", "use_bidirectional_attention"},
      {"gemma4-31b", R"({"per_layer_config": {"03": {"head_dim": 64}}})", "per_layer_config"},
      {"gemma4-31b", R"({"per_layer_config": {"03": {"intermediate_size": 64}}})", "intermediate_size"},
      {"gpt-oss-20b", R"({"quantization_config": {"quant_method": "fp8"}})", "quantization_config"},
      {"tiny", R"({"hidden_act": "relu"})", "hidden_act"},
      {"tiny", R"({"sliding_window": 8})", "sliding_window"},
      {"tiny", R"({"quantization_config": {"bits": 4}})", "quantization_config"},
      {"gpt2", R"({"scale_attn_weights": false})", "scale_attn_weights"},
      {"gpt2", R"({"scale_attn_by_inverse_layer_idx": true})", "scale_attn_by_inverse_layer_idx"}};
  for (const auto& entry : cases) {
    EXPECT_THAT(error_of([&] { config_with(entry[0], entry[1]); }),
                AllOf(HasSubstr("does not implement"), HasSubstr(entry[2])));
  }
}

TEST(Config, AKeyThatTransformersIgnoresIsNoFeature) {
  for (const char* keys :
       {R"({"max_sequence_length": 2048})", R"({"auto_map": {"AutoModel": "modeling_llama.LlamaModel"}})",
        R"({"invented_next_year": 1.5, "eos_token_id": [1, 2], "attention_dropout": 0.1})"})
    EXPECT_EQ(config_with("tiny", keys).hidden, 64) << keys;
}

TEST(Config, WhatIsMalformedIsNamed) {
  EXPECT_THAT(error_of([] { config_with("tiny", R"({"hidden_size": null})"); }),
              HasSubstr("config.json: hidden_size is missing"));
  EXPECT_THAT(error_of([] { config_with("tiny", R"({"vocab_size": -1})"); }),
              HasSubstr("vocab_size must be"));
  EXPECT_THAT(error_of([] { config_with("tiny", R"({"num_key_value_heads": 3})"); }),
              HasSubstr("no multiple"));
  EXPECT_THAT(error_of([] { parse_config("[1]", "c"); }), HasSubstr("JSON object"));
}

TEST(Presets, HaveTheParameterCountsOfTheirNamesakes) {
  for (const auto& [name, expected] : std::map<std::string, size_t>{{"smollm2-135m", 134'515'008},
                                                                    {"gpt2", 124'439'808},
                                                                    {"llama-1b", 1'235'814'400},
                                                                    {"llama-8b", 8'030'261'248}}) {
    EXPECT_EQ(describe_model(config_with(name, "{}")).parameters(), expected) << name;
  }
  // In billions, as their makers round them, and without any vision or audio tower.
  for (const auto& [name, expected] : std::map<std::string, double>{{"mixtral-8x7b", 46.7},
                                                                    {"mixtral-8x22b", 141},
                                                                    {"qwen3-30b-a3b", 30.5},
                                                                    {"qwen3-235b-a22b", 235},
                                                                    {"qwen3.5-0.8b", 0.752},
                                                                    {"qwen3.5-27b", 26.9},
                                                                    {"qwen3.5-35b-a3b", 34.7},
                                                                    {"qwen3.5-397b-a17b", 397},
                                                                    {"gemma3-1b", 1},
                                                                    {"gemma3-27b", 27},
                                                                    {"gemma4-e2b", 4.63},
                                                                    {"gemma4-26b-a4b", 25.2},
                                                                    {"gemma4-31b", 30.7},
                                                                    {"gpt-oss-20b", 20.91},
                                                                    {"gpt-oss-120b", 116.83}}) {
    EXPECT_NEAR(static_cast<double>(describe_model(config_with(name, "{}")).parameters()) / 1e9 / expected, 1,
                0.003)
        << name;
  }
}

TEST(Config, AMultimodalOneGivesItsTextModel) {
  const ModelConfig config = parse_config(
      R"({"model_type": "gemma3", "architectures": ["Gemma3ForConditionalGeneration"], "torch_dtype": "bfloat16",
      "vision_config": {"hidden_size": 8}, "text_config": {"model_type": "gemma3_text", "hidden_size": 2560,
      "intermediate_size": 10240, "num_hidden_layers": 34, "sliding_window": 1024,
      "rope_scaling": {"rope_type": "linear", "factor": 8}}})",
      "config.json");
  EXPECT_EQ(config.architecture, Architecture::gemma3_text);
  EXPECT_EQ(config.dtype, FloatType::bf16);
  EXPECT_EQ(config.vocabulary, 262'208);
  EXPECT_THAT(mapped(config.attention, &AttentionConfig::caches), ElementsAre(29, 5));
  EXPECT_THAT(mapped(config.attention, [](const auto& kind) { return kind.rotation.frequencies[0]; }),
              ElementsAre(1, 0.125));
}

TEST(Halves, RoundToNearestEvenAndComeBackExactly) {
  for (uint32_t bits = 0; bits < 0x7C00; ++bits) {
    const float value = widen(Half{static_cast<uint16_t>(bits)});
    const float next = bits == 0x7BFF ? 65536 : widen(Half{static_cast<uint16_t>(bits + 1)});
    ASSERT_EQ(narrow<Half>(-value).bits, bits | 0x8000);
    ASSERT_EQ(narrow<Half>((value + next) / 2).bits, bits + bits % 2);
    ASSERT_EQ(narrow<Half>(std::nextafter((value + next) / 2, 0.0F)).bits, bits);
  }
  EXPECT_EQ(widen(Half{0x3C00}), 1);
  EXPECT_EQ(widen(Half{1}), 0x1p-24F);
  EXPECT_EQ(round_to(FloatType::bf16, 1 + 0x1p-8F), 1);
  EXPECT_EQ(round_to(FloatType::bf16, 1 + 3 * 0x1p-8F), 1 + 0x1p-6F);
  for (const FloatType type : {FloatType::f16, FloatType::bf16}) EXPECT_TRUE(std::isnan(round_to(type, NAN)));
}

}  // namespace nightbench
