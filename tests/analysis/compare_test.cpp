#include "analysis/compare.h"

#include "tests/analysis/stored_results.h"

namespace nightbench {

class Comparing : public StoredResults {
 protected:
  std::vector<std::string> verdicts(const CompareRequest& request) {
    last = compare_results(database, request);
    std::vector<std::string> found;
    for (const Ratio& ratio : last.ratios)
      found.push_back(
          fmt::format("{} {:.2f}", name_of(ratio.verdict(kDefaultMargin)), ratio.estimate().value_or(0)));
    for (const Comparison::Missing& missing : last.missing) found.push_back(missing.reason);
    return found;
  }

  Comparison last;
};

TEST_F(Comparing, MatchesOnAllThatTheFiltersDoNotSetApart) {
  for (const int batch : {1, 2, 4}) add_trials({{"batch", batch}}, 100.0 * batch, at_commit("aaaa"));
  add_trials({{"batch", 1}}, 90, at_commit("bbbb"));
  add_trials({{"batch", 2}}, 200.4, at_commit("bbbb"));
  EXPECT_THAT(verdicts({"commit=aaaa", "commit=bbbb"}),
              ElementsAre("slower 0.90", "same 1.00", "the nearest differs in batch"));
  EXPECT_THAT(verdicts({"commit=aaaa and batch in (1, 2)", "commit=bbbb and batch in (1, 2)"}),
              ElementsAre("slower 0.90", "same 1.00"));
  EXPECT_THAT(verdicts({"batch=1", "batch!=1", "commit=aaaa"}), ElementsAre("faster 2.00", "faster 4.00"));
  // Each candidate is held against the base of its own commit.
  EXPECT_THAT(verdicts({"batch=1", "batch=2"}), ElementsAre("faster 2.00", "faster 2.23"));
  EXPECT_THAT(error_of([&] { verdicts({"batch=1", "commit=bbbb"}); }), HasSubstr("the same 6 results"));
}

TEST_F(Comparing, WhatDoesNotApplyToOneSideIsNoDifferenceButAnUnseenParameterIs) {
  add_trials({{"dynamic", false}, {"prompt_len", 8}}, 100);
  for (const int multiplier : {16, 64})
    add_trials({{"dynamic_length_multiplier", multiplier}, {"prompt_len", 8}}, 100 + multiplier);
  add_trials({{"dynamic", false}, {"prompt_len", 16}}, 50);
  EXPECT_THAT(verdicts({"not dynamic", "dynamic", "prompt_len=8"}),
              ElementsAre("faster 1.16", "faster 1.64"));
  EXPECT_THAT(verdicts({"prompt_len=8", "prompt_len=16", "not dynamic"}), ElementsAre("slower 0.50"));
  add_trials({{"engine", "command"}, {"side", 1}}, 10);
  add_trials({{"engine", "command"}, {"side", 2}, {"novelty", 1}}, 20);
  EXPECT_THAT(verdicts({"side=1", "side=2"}),
              ElementsAre("the nearest differs in novelty", "the nearest differs in novelty"));
  EXPECT_THAT(verdicts({.base = "side=1", .candidate = "side=2", .ignored = {"novelty"}}),
              ElementsAre("faster 2.00"));
}

TEST_F(Comparing, TwoGgufsArePartnersWhateverTheirPrecision) {
  const auto add = [&](const char* file, const char* precision, const char* scheme, double speed) {
    add_trials({{"engine", "llama.cpp"}, {"model", file}, {"precision", precision}}, speed,
               [&](Result& result) {
                 result.checkpoint->sha256 = sha256(file);
                 result.types.quantization = scheme;
               });
  };
  add("q8.gguf", "int8", "Q8_0", 100);
  add("q4.gguf", "int4", "Q4_K_M", 150);
  EXPECT_THAT(verdicts({"model=q8.gguf", "model=q4.gguf"}), ElementsAre("faster 1.50"));
  EXPECT_THAT(verdicts({"quantization=Q8_0", "quantization=Q4_K_M"}), ElementsAre("faster 1.50"));
  add("other.gguf", "int4", "Q4_K_M", 10);
  EXPECT_THAT(verdicts({"quantization=Q8_0", "quantization=Q4_K_M"}),
              testing::Each(HasSubstr("differs in model")));
}

TEST_F(Comparing, OtherHardwareIsAPartnerOnlyWhenAskedFor) {
  add_trials({{"device", "cpu"}, {"threads", fake_hardware().cores}}, 100, at_commit("aaaa"));
  add_trials({{"device", "cuda"}, {"threads", 64}}, 900, [](Result& result) {
    result.hardware = fake_hardware(Device::cuda, "G");
    result.hardware->cores = 64;
  });
  EXPECT_THAT(verdicts({"device=cpu", "device=cuda"}), ElementsAre("faster 9.00"));
  EXPECT_EQ(verdicts({"commit=aaaa", "commit=cccc"}).at(0),
            "the nearest differs in device, hardware, threads");
}

TEST_F(Comparing, WarnsOfAnotherCheckpointDriverOrOutput) {
  add_trials({{"model", "m"}}, 100, [](Result& result) {
    result.code.commit = "aaaa";
    result.hardware->driver = "550";
    result.output.sha256 = "one";
  });
  add_trials({{"model", "m"}}, 100, [](Result& result) {
    result.checkpoint->sha256 = std::string(64, 'b');
    result.hardware->driver = "560";
    result.output.sha256 = "two";
  });
  EXPECT_THAT(verdicts({"commit=aaaa", "commit=cccc"}), ElementsAre("same 1.00"));
  EXPECT_THAT(last.rows.at(0).warnings, ElementsAre("checkpoint aaaaaaaaaaaa -> bbbbbbbbbbbb",
                                                    "driver 550 -> 560", "the output differs: other tokens"));
}

TEST_F(Comparing, KnowsWhichWayIsBetterOrAsks) {
  for (const double value : {1.0, 2.0}) {
    add_trials({{"seed", value}}, 1, [&](Result& result) {
      result.metrics = {{"load.latency", {"s", {value}, {}}}, {"score", {"", {value}, {}}}};
    });
  }
  EXPECT_THAT(verdicts({"seed=1", "seed=2"}), ElementsAre("slower 2.00"));
  EXPECT_THAT(error_of([&] { verdicts({"seed=1", "seed=2", "", {"score"}}); }), HasSubstr("--better"));
  EXPECT_THAT(verdicts({"seed=1", "seed=2", "", {"score", "load.latency"}, {}, Better::higher}),
              ElementsAre("faster 2.00", "slower 2.00"));
  EXPECT_THAT(verdicts({"seed=1", "seed=2", "", {"load.latency", "load.latency"}}),
              ElementsAre("slower 2.00"));
  EXPECT_THAT(verdicts({"seed=1", "seed=2", "", {"decode.energy"}}),
              ElementsAre("neither it nor its partner has decode.energy"));
}

TEST_F(Comparing, PairsCancelADriftThatHidesTheDifferenceOtherwise) {
  for (const int side : {1, 2}) {
    add_trials({{"seed", side}}, 1, [&](Result& result) {
      result.job.pair_id = {std::to_string(result.job.trial)};
      result.metrics["decode.throughput"].values = {(side == 1 ? 100 : 95) * (1 - 0.05 * result.job.trial)};
    });
  }
  EXPECT_THAT(verdicts({"seed=1", "seed=2"}), ElementsAre("slower 0.95"));
  EXPECT_EQ(last.ratios.at(0).pairs(), 6);
  EXPECT_TRUE(judge_gate(last.ratios, 0.05).fired.at(0));
  EXPECT_FALSE(judge_gate(last.ratios, 0.06).fired.at(0));
  const Gate fifty = judge_gate(std::vector(50, last.ratios[0]), 0);
  EXPECT_TRUE(!fifty.blind.at(0) && fifty.fired.at(0));
}

TEST_F(Comparing, ACandidateThatFailsIsMissing) {
  add_trials({}, 100, at_commit("aaaa"));
  add_trials({}, 500, [](Result& result) {
    result.status = Status::wrong_output;
    result.error = "bad logits";
  });
  EXPECT_THAT(verdicts({"commit=aaaa", "commit=cccc"}), ElementsAre(HasSubstr("6 wrong_output: bad logits")));
}

TEST_F(Comparing, TheTrialsThatSurviveDoNotSpeakForACandidateThatOftenFails) {
  const auto time_out = [](Result& result) { result.status = Status::timeout; };
  add_trials({}, 100, at_commit("aaaa"));
  add_trials({}, 100);
  add_trials({}, 100, time_out, 1);
  EXPECT_THAT(verdicts({"commit=aaaa", "commit=cccc"}), ElementsAre("same 1.00"));
  add_trials({}, 100, time_out, 3);
  EXPECT_THAT(verdicts({"commit=aaaa", "commit=cccc"}), ElementsAre("same 1.00", HasSubstr("4 timeout")));
  EXPECT_TRUE(last.missing.at(0).is_failure);
}

}  // namespace nightbench
