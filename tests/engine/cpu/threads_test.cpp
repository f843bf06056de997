#include "tests/engine/conformance/on_backend.h"

namespace nightbench {

class ThreadCounts : public OnBackend {
 protected:
  std::vector<float> last_logits(Params params, int threads) const {
    params["threads"] = threads;
    const Workload job = workload(params);
    const auto loaded = load_within_memory(*backend, job);
    const auto session = loaded->start(job.settings);
    Generation generation(job.new_tokens, job.settings.batch);
    session->generate(seeded_tokens(1, 0, job.settings.batch * job.settings.prompt_len, 211), generation);
    return session->logits(0);
  }
};

// Or a sweep over `threads` would report that the output differs.
TEST_F(ThreadCounts, GiveTheSameBits) {
  for (const Params& params :
       std::vector<Params>{{{"prompt_len", 140}},
                           {{"prompt_len", 140}, {"precision", "int8"}, {"compile", true}},
                           {{"batch", 9}, {"precision", "bf16"}}}) {
    const std::vector<float> alone = last_logits(params, 1);
    for (const int threads : {2, 3, 5}) EXPECT_EQ(last_logits(params, threads), alone) << describe(params);
  }
}

TEST_F(ThreadCounts, GiveTheSameBitsWithExpertsDeltaNetsAndBlocks) {
  for (const std::string& config :
       {check_config(Architecture::qwen3_5_moe_text), check_config(Architecture::gemma4_text),
        block_check_config({WeightType::q4_k, WeightType::q6_k})}) {
    use_model(config);
    const std::vector<float> alone = last_logits({{"prompt_len", 70}}, 1);
    for (const int threads : {2, 3}) EXPECT_EQ(last_logits({{"prompt_len", 70}}, threads), alone) << config;
  }
}

}  // namespace nightbench
