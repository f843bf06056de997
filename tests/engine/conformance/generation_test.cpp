#include <algorithm>

#include "engine/reference/reference.h"
#include "tests/engine/conformance/on_backend.h"

namespace nightbench {

class Generating : public OnBackend {
 protected:
  static std::vector<Token> prompt_of(const Settings& settings, uint64_t seed = 1) {
    return seeded_tokens(seed, 0, settings.batch * settings.prompt_len, 211);
  }

  Generation generate(const Params& params) {
    const Workload job = workload(params);
    const auto loaded = load_within_memory(*backend, job);
    const auto session = loaded->start(job.settings);
    Generation generation(job.new_tokens, job.settings.batch);
    session->generate(prompt_of(job.settings), generation);
    plans = session->compiled().plans;
    return generation;
  }

  size_t plans = 0;
};

TEST_F(Generating, IsGreedyAndTimesEachToken) {
  for (const bool compile : {false, true}) {
    const Workload job = workload({{"batch", 2}, {"compile", compile}, {"dynamic_length_multiplier", 4}});
    const Generation generation = generate(job.params);
    const std::vector<Token> prompt = prompt_of(job.settings);
    for (int sequence = 0; sequence < 2; ++sequence) {
      std::vector<Token> tokens(prompt.begin() + 13L * sequence, prompt.begin() + 13L * (sequence + 1));
      for (size_t step = 0; step < 6; ++step) tokens.push_back(generation.tokens[2 * step + sequence]);
      const auto expected =
          reference_logits(job.model, WeightFiles(folder.path(), job.model), job.settings, tokens, 12);
      for (size_t step = 0; step < 6; ++step)
        EXPECT_EQ(tokens[13 + step],
                  std::ranges::max_element(expected[step].logits) - expected[step].logits.begin());
    }
    EXPECT_GT(generation.token_times.front(), 0);
    EXPECT_EQ(std::ranges::adjacent_find(generation.token_times, std::greater_equal()),
              generation.token_times.end());
  }
}

TEST_F(Generating, StartsFromAnEmptyCache) {
  const Workload job = workload({{"compile", true}, {"dynamic", false}});
  const auto loaded = load_within_memory(*backend, job);
  const auto logits_of = [&](Session& session, uint64_t seed) {
    Generation generation(4, 1);
    session.generate(prompt_of(job.settings, seed), generation);
    return session.logits(0);
  };
  const auto used = loaded->start(job.settings);
  EXPECT_NE(logits_of(*used, 1), logits_of(*used, 2));
  EXPECT_EQ(logits_of(*used, 3), logits_of(*loaded->start(job.settings), 3));
}

TEST_F(Generating, MakesAPlanOnceForEachShape) {
  const auto plans_for = [&](Params params) {
    params.insert({{"compile", true}, {"prompt_len", 1}, {"new_tokens", 16}});
    generate(params);
    return plans;
  };
  EXPECT_EQ(plans_for({}), 16);
  EXPECT_EQ(plans_for({{"dynamic_length_multiplier", 2}}), 8);
  EXPECT_EQ(plans_for({{"dynamic_length_multiplier", 8}}), 2);
  EXPECT_EQ(plans_for({{"dynamic", false}}), 1);
  EXPECT_EQ(plans_for({{"dynamic", false}, {"prompt_len", 5}}), 2);
  EXPECT_EQ(plans_for({{"compile", false}}), 0);
}

TEST_F(Generating, DenselyGivesWhatSparselyDoesWithTheSameK) {
  const Generation dense =
      generate({{"policy", "dense_forced"}, {"forced_k", 2}, {"budget", 3}, {"batch", 2}});
  const Generation sparse = generate({{"policy", "forced_pair"}, {"budget", 3}, {"batch", 2}});
  EXPECT_EQ(dense.tokens, sparse.tokens);
  EXPECT_NE(dense.tokens, generate({{"batch", 2}}).tokens);
  for (size_t step = 0; step < 6; ++step) {
    EXPECT_EQ(sparse.work[step].passes, 3);
    EXPECT_EQ(sparse.work[step].rows, 6);
    EXPECT_THAT(sparse.work[step].experts, AllOf(testing::Ge(6), testing::Le(12)));
    EXPECT_EQ(dense.work[step].experts, 48);
  }
}

TEST_F(Generating, UnderTheControllerHaltsRowByRow) {
  size_t rows = 0;
  size_t passes = 0;
  for (const StepWork& work :
       generate({{"policy", "controller"}, {"budget", 12}, {"batch", 9}, {"new_tokens", 3}}).work) {
    EXPECT_THAT(work.passes, AllOf(testing::Ge(2), testing::Lt(12)));
    rows += work.rows;
    passes += work.passes;
  }
  EXPECT_THAT(rows, AllOf(testing::Ge(3 * 9 * 2), testing::Lt(9 * passes)));
}

TEST_F(Generating, RefusesAStepPastTheCache) {
  const Workload job = workload({{"prompt_len", 2}, {"new_tokens", 1}});
  const auto loaded = load_within_memory(*backend, job);
  Generation generation(3, 1);
  EXPECT_THAT(error_of([&] { loaded->start(job.settings)->generate(prompt_of(job.settings), generation); }),
              HasSubstr("does not fit"));
}

TEST_F(Generating, WhatCannotFitIsRefusedEvenWhereSizesWouldOverflow) {
  for (const int size : {1'000'000, 1'000'000'000}) {
    EXPECT_THAT(
        error_of([&] { generate({{"batch", size}, {"prompt_len", size}, {"attn_backend", "math"}}); }),
        AllOf(HasSubstr("the job needs"), HasSubstr("is free")));
  }
}

}  // namespace nightbench
