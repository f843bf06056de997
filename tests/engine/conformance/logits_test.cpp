#include "tests/engine/conformance/on_backend.h"

namespace nightbench {

using Logits = OnEachArchitecture;

INSTANTIATE_TEST_SUITE_P(Of, Logits, testing::ValuesIn(all_names<Architecture>()),
                         [](const auto& test) { return test.param; });

TEST_P(Logits, AgreeInEveryPrecision) {
  for (const std::string& precision : precisions())
    expect_agreement({{"precision", precision}, {"new_tokens", 3}});
}

TEST_P(Logits, AgreeWithEveryAttentionKernelPastABlockOfKeys) {
  for (const std::string& kernel : all_names<AttentionKernel>()) {
    expect_agreement({{"attn_backend", kernel}, {"prompt_len", 126}, {"new_tokens", 4}});
    expect_agreement(
        {{"attn_backend", kernel}, {"dynamic", false}, {"max_sequence_len", 150}, {"new_tokens", 2}});
  }
}

TEST_P(Logits, AgreeWhenCompiledInEveryPrecision) {
  for (const std::string& precision : precisions()) {
    for (const int batch : {1, 9})
      expect_agreement({{"precision", precision},
                        {"compile", true},
                        {"batch", batch},
                        {"prompt_len", 2},
                        {"new_tokens", 2}});
  }
}

TEST_P(Logits, AgreeUnderEveryPolicy) {
  for (const std::string& policy : all_names<Policy>()) {
    expect_agreement({{"policy", policy}, {"budget", 4}, {"batch", 5}, {"prompt_len", 2}, {"new_tokens", 2}});
    expect_agreement({{"policy", policy},
                      {"budget", 2},
                      {"batch", 3},
                      {"prompt_len", 2},
                      {"compile", true},
                      {"precision", "int8"}});
  }
}

TEST_P(Logits, AgreeAtEveryBatchAndThreadCount) {
  for (const auto& [batch, threads] :
       std::vector<std::pair<int, int>>{{1, 1}, {2, 3}, {3, 2}, {4, 1}, {5, 5}, {8, 2}})
    expect_agreement({{"batch", batch}, {"threads", threads}, {"prompt_len", batch}, {"new_tokens", 2}});
}

// Kernel, compile, batch.
class CacheModes : public OnBackend, public testing::WithParamInterface<std::tuple<std::string, bool, int>> {
 protected:
  CacheModes() : OnBackend(Architecture::qwen2) {}
};

INSTANTIATE_TEST_SUITE_P(Of, CacheModes,
                         testing::Combine(testing::ValuesIn(all_names<AttentionKernel>()), testing::Bool(),
                                          testing::Values(1, 3, 8)));

// The cache fills from 15 to 18 positions: before, at and after an edge of each bucket, the last of which the
// cache's end cuts short. One layer has a window and one does not.
TEST_P(CacheModes, AgreeAtBucketEdges) {
  const auto& [kernel, compile, batch] = GetParam();
  for (Params params : std::vector<Params>{{},
                                           {{"dynamic", false}},
                                           {{"dynamic_length_multiplier", 2}},
                                           {{"dynamic_length_multiplier", 16}},
                                           {{"dynamic_length_multiplier", 17}},
                                           {{"dynamic_length_multiplier", 512}}}) {
    params.insert({{"attn_backend", kernel},
                   {"compile", compile},
                   {"batch", batch},
                   {"prompt_len", 15},
                   {"new_tokens", 4},
                   {"max_sequence_len", 21}});
    expect_agreement(params);
  }
}

using Experts = OnBackend;

TEST_F(Experts, AgreeInEveryPrecision) {
  for (const std::string& precision : precisions())
    expect_agreement({{"policy", "forced_pair"},
                      {"budget", 2},
                      {"batch", 3},
                      {"prompt_len", 2},
                      {"precision", precision}});
}

using Sizes = OnBackend;

TEST_F(Sizes, ProductsAgreeWhenLargerThanOneBlock) {
  use_model(
      R"({"model_type": "gpt2", "vocab_size": 1601, "n_embd": 10, "n_layer": 1, "n_head": 2, "n_inner": 701})");
  expect_agreement({{"batch", 10}, {"prompt_len", 31}, {"new_tokens", 2}});
  expect_agreement({{"batch", 17}, {"prompt_len", 1}, {"new_tokens", 2}, {"precision", "int4"}});
}

// CUDA has a kernel for up to 4 rows, one for up to 64 that takes 32 at a time, and then cuBLAS.
TEST_F(Sizes, QuantizedProductsAgreeAtAnyNumberOfRows) {
  use_model(R"({"model_type": "qwen2", "vocab_size": 37, "hidden_size": 6, "intermediate_size": 1101,
      "num_hidden_layers": 1, "num_attention_heads": 1, "num_key_value_heads": 1})");
  for (const char* precision : {"int8", "int4"}) {
    for (const int rows : {5, 33, 65})
      expect_agreement({{"precision", precision}, {"prompt_len", rows}, {"new_tokens", 1}});
  }
}

TEST_F(Sizes, LongSumsAgree) {
  use_model(R"({"model_type": "llama", "vocab_size": 23, "hidden_size": 6, "intermediate_size": 4301,
      "num_hidden_layers": 1, "num_attention_heads": 1})");
  for (const std::string& precision : precisions())
    expect_agreement({{"precision", precision}, {"batch", 4}, {"prompt_len", 1}, {"new_tokens", 1}});
  use_model(R"({"model_type": "llama", "vocab_size": 23, "hidden_size": 2101, "intermediate_size": 5,
      "num_hidden_layers": 1, "num_attention_heads": 1, "head_dim": 4})");
  expect_agreement({{"prompt_len", 5}, {"new_tokens", 2}});
}

// The heads of real models, and one of no usual size.
TEST_F(Sizes, WideHeadsAndLargeGroupsAgree) {
  for (const auto& [size, kernel] : std::map<int, std::string>{
           {64, "flash"}, {128, "flash"}, {160, "math"}, {256, "flash"}, {512, "flash"}}) {
    use_model(
        fmt::format(R"({{"model_type": "qwen3", "vocab_size": 23, "hidden_size": 16, "intermediate_size": 8,
        "num_hidden_layers": 1, "num_attention_heads": 7, "num_key_value_heads": 1, "head_dim": {}}})",
                    size));
    // The oldest GPUs have too little shared memory for the widest heads in fp32.
    expect_agreement({{"attn_backend", kernel},
                      {"prompt_len", 7},
                      {"new_tokens", 2},
                      {"precision", size < 512 ? "fp32" : "int8"}});
    expect_agreement(
        {{"attn_backend", kernel}, {"prompt_len", 66}, {"new_tokens", 2}, {"precision", "fp16"}});
  }
}

// On CUDA these take tensor cores, and fp32 does not. The model has sinks, and one layer has a window.
TEST_F(Sizes, APromptAgreesInSixteenBitsPastATileOfKeys) {
  use_model(
      R"({"model_type": "gpt_oss", "vocab_size": 23, "hidden_size": 8, "intermediate_size": 4, "head_dim": 6,
      "num_hidden_layers": 2, "num_attention_heads": 3, "num_key_value_heads": 1, "num_local_experts": 4,
      "sliding_window": 21})");
  for (const std::string& kernel : all_names<AttentionKernel>())
    expect_agreement(
        {{"attn_backend", kernel}, {"precision", "fp16"}, {"prompt_len", 99}, {"new_tokens", 2}});
  for (const std::string& precision : precisions())
    expect_agreement({{"precision", precision},
                      {"batch", 2},
                      {"prompt_len", 67},
                      {"dynamic", false},
                      {"max_sequence_len", 140},
                      {"new_tokens", 1}});
}

// A CPU cuts these keys into spans, which do not share out evenly among these threads. A static cache's last
// spans are all masked.
TEST_F(Sizes, DecodingAgreesWhereThreadsShareAHead) {
  use_model(R"({"model_type": "qwen2", "vocab_size": 23, "hidden_size": 12, "intermediate_size": 8,
      "num_hidden_layers": 2, "num_attention_heads": 6, "num_key_value_heads": 2, "use_sliding_window": true,
      "sliding_window": 140, "max_window_layers": 1})");
  for (Params params : std::vector<Params>{
           {{"threads", 3}, {"prompt_len", 126}, {"new_tokens", 4}},
           {{"threads", 5}, {"compile", true}, {"precision", "fp16"}},
           {{"threads", 4}, {"batch", 3}, {"dynamic_length_multiplier", 64}},
           {{"threads", 5}, {"dynamic", false}, {"max_sequence_len", 600}},
           {{"threads", 3}, {"dynamic", false}, {"max_sequence_len", 2100}, {"prompt_len", 20}}}) {
    params.insert({{"prompt_len", 270}, {"new_tokens", 2}});
    expect_agreement(params);
  }
}

// With this many query heads to a key head, a CPU takes one token's keys in blocks of 256, in each of two
// spans.
TEST_F(Sizes, DecodingAgreesPastABlockOfKeys) {
  use_model(R"({"model_type": "llama", "vocab_size": 23, "hidden_size": 8, "intermediate_size": 8,
      "num_hidden_layers": 1, "num_attention_heads": 24, "num_key_value_heads": 1, "head_dim": 2})");
  expect_agreement({{"threads", 1}, {"prompt_len", 511}, {"new_tokens", 4}});
}

TEST_F(Sizes, ALongWindowAgreesWhereItIsSplitAndBucketed) {
  use_model(R"({"model_type": "mistral", "vocab_size": 23, "hidden_size": 8, "intermediate_size": 8,
      "num_hidden_layers": 1, "num_attention_heads": 2, "num_key_value_heads": 1, "sliding_window": 70})");
  for (const std::string& kernel : all_names<AttentionKernel>()) {
    expect_agreement({{"attn_backend", kernel},
                      {"batch", 2},
                      {"prompt_len", 206},
                      {"dynamic_length_multiplier", 16},
                      {"compile", true},
                      {"max_sequence_len", 220}});
  }
}

}  // namespace nightbench
