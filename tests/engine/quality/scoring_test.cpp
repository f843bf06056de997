#include "base/json.h"
#include "tests/engine/quality/toy_model.h"
#include "tests/support/expect.h"

namespace nightbench {
namespace {

QualityOrder against_toy(const TextWindows& text = {}) {
  return {ToyModel().score({.text = text}).distributions};
}

}  // namespace

TEST(QualityScoring, AReferenceIsSmallAndTheSameAtAnyBatchSize) {
  const QualityScore reference = ToyModel().score({.first_token = 7}, 8);
  EXPECT_EQ(reference.positions, 2048);
  EXPECT_LT(reference.distributions->size(), 2048U * 1000);
  EXPECT_EQ(read_distributions(*reference.distributions).windows.back().tokens.front(), 7);
  EXPECT_EQ(ToyModel().score({.first_token = 7}, 3).reference, reference.reference);
}

TEST(QualityScoring, TheReferenceItselfDivergesByExactlyNothing) {
  const QualityScore score = ToyModel().score(against_toy());
  EXPECT_EQ(score.value(kQualityKl), 0);
  EXPECT_EQ(score.value(kQualityTop1), 1);
  EXPECT_FALSE(score.windows.contains(kQualityPerplexity));
}

TEST(QualityScoring, TheSampledDivergenceIsWithinItsStatedBoundOfTheWholeOne) {
  const QualityOrder order = against_toy();
  for (const ToyModel& model : {ToyModel{0.01}, ToyModel{0.2}, ToyModel{1.5}, ToyModel{0.05, 0.1}}) {
    const QualityScore score = model.score(order);
    const auto truth = model.true_figures(*order.distributions);
    EXPECT_NEAR(score.value(kQualityKl), truth.at(kQualityKl), 1.5 * score.kl_bound.value()) << model.error;
    EXPECT_LT(score.kl_bound.value(), 0.02 * truth.at(kQualityKl)) << model.error;
    EXPECT_NEAR(score.value(kQualityTop1), truth.at(kQualityTop1), 1e-4);
    EXPECT_LT(score.interval(kQualityKl)->low, truth.at(kQualityKl));
    EXPECT_GT(score.interval(kQualityKl)->high, truth.at(kQualityKl));
  }
}

TEST(QualityScoring, ATextGivesThePerplexityOfTheSecondHalfOfEachWindow) {
  const QualityOrder order = against_toy(ToyModel::text(5, 64));
  const QualityScore score = ToyModel{0.3}.score(order);
  EXPECT_EQ(score.positions, 5 * 31);
  EXPECT_NEAR(score.value(kQualityPerplexity) /
                  ToyModel{0.3}.true_figures(*order.distributions).at(kQualityPerplexity),
              1, 1e-3);
  EXPECT_FALSE(ToyModel{0.3}.score(against_toy(ToyModel::text(1, 16))).interval(kQualityKl));
}

TEST(QualityScoring, AnEarlierScoreStandsOnlyWhileTheFirstPositionsRepeatExactly) {
  QualityOrder order = against_toy(ToyModel::text(8, 64));
  order.earlier = ToyModel{0.2}.score(order);
  size_t steps = 0;
  EXPECT_EQ(ToyModel{0.2}.score(order, 4, &steps).windows, order.earlier->windows);
  EXPECT_EQ(steps, 16U);
  EXPECT_GT(ToyModel{0.21}.score(order).value(kQualityKl), order.earlier->value(kQualityKl));
}

TEST(QualityScoring, WhatCannotBeScoredIsRefusedWithItsCause) {
  const QualityOrder order = against_toy(ToyModel::text(2, 16));
  EXPECT_THAT(error_of([&] { ToyModel{NAN}.score(order); }), HasSubstr("not finite"));
  EXPECT_THAT(
      error_of([&] { score_logits(order, [](const WindowShape&) { return LogitSource{601, 1, {}}; }); }),
      HasSubstr("vocabulary has 601 tokens, and the reference's 600"));
  EXPECT_THAT(error_of([] { ToyModel().score({.text = {std::vector(16, 600)}}); }), HasSubstr("do not fit"));
  Random random(0);
  size_t refused = 0;
  for (int round = 0; round < 200; ++round) {
    const std::string damaged = mutated(*order.distributions, random, "0123456789,[]-");
    refused += error_of([&] { ToyModel().score({damaged}); }).starts_with("the reference") ? 1U : 0U;
  }
  EXPECT_GT(refused, 50U);
}

}  // namespace nightbench
