#include "base/statistics/rank_tests.h"

#include <algorithm>
#include <numeric>

#include "tests/support/expect.h"
#include "tests/support/noise.h"

namespace nightbench {
namespace {

std::vector<double> counting(size_t count, double from = 1) {
  std::vector<double> values(count);
  std::iota(values.begin(), values.end(), from);
  return values;
}

}  // namespace

TEST(RankTests, SignedRanksAgreeWithTryingEverySign) {
  Noise noise(1);
  for (size_t n = 1; n <= 11; ++n) {
    std::vector<double> differences;
    std::vector<double> averages;
    for (size_t i = 0; i < n; ++i) {
      differences.push_back(noise.normal() + 0.5);
      for (const double other : differences) averages.push_back(differences.back() / 2 + other / 2);
    }
    const auto below =
        static_cast<size_t>(std::ranges::count_if(averages, [](double value) { return value <= 0; }));
    double as_extreme = 0;
    for (size_t signs = 0; signs < size_t{1} << n; ++signs) {
      size_t ranks = 0;
      for (size_t i = 0; i < n; ++i) ranks += ((signs >> i) & 1) * (i + 1);
      as_extreme += static_cast<double>(ranks <= below);
    }
    const Shift shift = Shift::of_pairs(differences);
    EXPECT_NEAR(shift.p_above(0), as_extreme / std::exp2(n), 1e-12) << n;
    EXPECT_NEAR(shift.estimate(), median(averages), 1e-15) << n;
    EXPECT_EQ(shift.interval().has_value(), n >= 6);
  }
}

// The tables' critical values at 5%, two-sided: 52 for 20 pairs, and 23 for 10 against 10.
TEST(RankTests, IntervalsLeaveOutAsManyAsTheTablesSay) {
  Noise noise(2);
  std::vector<double> values(20);
  for (double& value : values) value = noise.normal();
  const std::vector<double> base(values.begin(), values.begin() + 10);
  const std::vector<double> candidate(values.begin() + 10, values.end());
  std::vector<double> averages;
  std::vector<double> differences;
  for (size_t i = 0; i < 20; ++i) {
    for (size_t j = 0; j <= i; ++j) averages.push_back(values[i] / 2 + values[j] / 2);
    for (size_t j = 0; i >= 10 && j < 10; ++j) differences.push_back(values[i] - values[j]);
  }
  std::ranges::sort(averages);
  std::ranges::sort(differences);
  EXPECT_EQ(Shift::of_pairs(values).interval()->low, averages[52]);
  EXPECT_EQ(Shift::of_pairs(values).interval()->high, averages[210 - 53]);
  EXPECT_EQ(Shift::between(base, candidate).interval()->low, differences[23]);
  EXPECT_EQ(Shift::between(base, candidate).interval()->high, differences[100 - 24]);
}

TEST(RankTests, TheExactAndTheNormalDistributionMeet) {
  EXPECT_NEAR(Shift::between(counting(6), counting(6, 7)).p_above(0), 1.0 / 924, 1e-15);
  // 4,186 of the 10,000 differences are below zero, which is 1.99 deviations from half; and 4,278 of 10,100.
  EXPECT_NEAR(Shift::between(counting(100), counting(100, 9.5)).p_above(0), 0.0234, 0.0002);
  EXPECT_NEAR(Shift::between(counting(101), counting(100, 9.5)).p_above(0), 0.0307, 0.0002);
  EXPECT_NEAR(Shift::between(counting(100), counting(100, 1.5)).p_above(0), 0.45, 0.01);
  EXPECT_NEAR(Shift::between(counting(20'000), {30'000}).least_p(), 1.0 / 20'001, 1e-15);
  EXPECT_EQ(Shift::of_pairs(counting(20'001)).estimate(), 10'001);
}

TEST(RankTests, TiesAreNoEvidence) {
  const Shift same = Shift::between(std::vector(9, 2.0), std::vector(9, 2.0));
  EXPECT_NEAR(same.p_above(0), 1, 1e-12);
  EXPECT_EQ(same.interval()->high, 0);
}

TEST(RankTests, HolmStepsDown) {
  EXPECT_THAT(holm_adjusted({0.25, 0.0625, 0.1875, 0.75}), ElementsAre(0.5625, 0.25, 0.5625, 0.75));
}

TEST(RankTests, AConfidenceSequenceStartsAtEightTrials) {
  EXPECT_FALSE(median_sequence(counting(kTrialsForSequence - 1)));
  EXPECT_EQ(median_sequence(counting(kTrialsForSequence))->low, 1);
  // 21 C(20, s) / 2^20 first passes 0.05 at s = 4.
  EXPECT_EQ(median_sequence(counting(20))->low, 4);
  EXPECT_EQ(median_sequence(counting(20))->high, 17);
}

}  // namespace nightbench
