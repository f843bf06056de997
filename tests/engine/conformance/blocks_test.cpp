// Matrices that a file stores in blocks, and that stay so in memory.

#include "base/ranges.h"
#include "tests/engine/conformance/on_backend.h"

namespace nightbench {
namespace {

std::vector<std::string> block_type_names() {
  std::vector<std::string> names = all_names<WeightType>();
  std::erase_if(names, [](const std::string& name) { return !is_quantized(parse_name<WeightType>(name)); });
  return names;
}

}  // namespace

class BlockTypes : public OnBackend, public testing::WithParamInterface<std::string> {};

INSTANTIATE_TEST_SUITE_P(Of, BlockTypes, testing::ValuesIn(block_type_names()),
                         [](const auto& test) { return test.param; });

// One row, a few and many take different kernels.
TEST_P(BlockTypes, AgreeAndStayQuantized) {
  use_model(block_check_config({parse_name<WeightType>(GetParam())}));
  expect_agreement({{"precision", "int4"}, {"prompt_len", 2}, {"new_tokens", 2}});
  expect_agreement(
      {{"precision", "int4"}, {"batch", 3}, {"prompt_len", 6}, {"new_tokens", 1}, {"compile", true}});

  const Workload job = workload({{"precision", "fp16"}});
  EXPECT_EQ(number_types(*backend, job).quantization, GetParam());
  backend->take_memory_peaks();
  const double before = backend->take_memory_peaks().allocated.value();
  const auto loaded = load_within_memory(*backend, job);
  backend->take_memory_peaks();
  EXPECT_LT(backend->take_memory_peaks().allocated.value() - before,
            2 * static_cast<double>(job.model.parameters()));
}

using MixedBlocks = OnBackend;

// A CPU may requantize these.
TEST_F(MixedBlocks, AgreeInALongPromptOfCoarseTypes) {
  for (const WeightType type : {WeightType::q2_k, WeightType::q3_k, WeightType::q4_k}) {
    use_model(block_check_config({type, type, WeightType::q6_k, type, WeightType::q5_k}));
    expect_agreement({{"precision", "int4"}, {"prompt_len", 19}, {"new_tokens", 1}});
  }
}

TEST_F(MixedBlocks, AreAllowedMoreErrorOnlyWhereTheyAreRequantized) {
  const auto widening = [&](WeightType type) {
    use_model(block_check_config({type}));
    const auto tolerance = [&](int prompt_len) {
      return agreement({{"precision", "int4"}, {"prompt_len", prompt_len}, {"new_tokens", 1}}).tolerance;
    };
    return tolerance(16) / tolerance(15);
  };
  EXPECT_EQ(widening(WeightType::q4_0), 1);
  EXPECT_EQ(widening(WeightType::q6_k), 1);
  const std::string set = describe_engine(*backend).instruction_set.value_or("");
  const bool requantizes = testing::Value(set, testing::ContainsRegex("^AVX3_|avx_vnni|i8mm"));
  EXPECT_NEAR(widening(WeightType::q4_k), requantizes ? 2 : 1, 0.05);
}

// For this many rows CUDA expands the matrices.
TEST_F(MixedBlocks, AgreeInAPromptOfOver64Tokens) {
  use_model(R"({"model_type": "llama", "vocab_size": 23, "hidden_size": 256, "intermediate_size": 256,
      "num_hidden_layers": 1, "num_attention_heads": 1, "head_dim": 8, "block_types": ["Q6_K", "Q5_1", "Q5_K"]})");
  expect_agreement({{"precision", "int4"}, {"prompt_len", 65}, {"new_tokens", 1}});
}

// The queries, keys and values then have a product each, and so have gate and up.
TEST_F(MixedBlocks, AgreeWhereNeighbouringMatricesDiffer) {
  use_model(R"({"model_type": "qwen2", "vocab_size": 45, "hidden_size": 256, "intermediate_size": 768,
      "num_hidden_layers": 1, "num_attention_heads": 3, "num_key_value_heads": 1, "head_dim": 6,
      "block_types": ["Q6_K", "Q4_K", "Q8_0", "IQ4_XS", "Q4_0", "Q5_0", "Q2_K", "Q5_K", "MXFP4"]})");
  for (const bool compile : {false, true})
    expect_agreement({{"precision", "int4"}, {"prompt_len", 17}, {"new_tokens", 2}, {"compile", compile}});
}

TEST_F(MixedBlocks, AgreeWithExpertsAsGptOssPublishesThem) {
  use_model(
      R"({"model_type": "gpt_oss", "vocab_size": 23, "hidden_size": 64, "intermediate_size": 96, "head_dim": 8,
      "num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2, "num_local_experts": 5,
      "sliding_window": 4, "quantization_config": {"quant_method": "mxfp4"}})");
  for (const std::string& precision : precisions())
    expect_agreement({{"precision", precision}, {"prompt_len", 5}, {"new_tokens", 2}});
}

}  // namespace nightbench
