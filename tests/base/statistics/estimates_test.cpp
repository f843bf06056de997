#include "base/statistics/estimates.h"

#include <numeric>
#include <set>

#include "tests/support/expect.h"

namespace nightbench {

TEST(Statistics, SummarizeAsNumpyDoes) {
  const Summary summary = summarize({4, 1, 3, 2});
  EXPECT_EQ(summary.median, 2.5);
  EXPECT_DOUBLE_EQ(summary.p95, 3.85);
  EXPECT_DOUBLE_EQ(summary.stdev.value(), std::sqrt(5.0 / 3));
  EXPECT_EQ(summarize({7}).stdev, std::nullopt);
}

TEST(Statistics, TheIntervalHasTheSignTestsRanks) {
  EXPECT_FALSE(median_interval({1, 2, 3, 4, 5}));
  for (const auto& [n, rank] :
       std::vector<std::pair<int, int>>{{6, 1}, {8, 1}, {9, 2}, {12, 3}, {20, 6}, {100, 40}, {10000, 4902}}) {
    std::vector<double> values(static_cast<size_t>(n));
    std::iota(values.rbegin(), values.rend(), 1);
    EXPECT_EQ(median_interval(values)->low, rank) << n;
    EXPECT_EQ(median_interval(values)->high, n + 1 - rank) << n;
  }
}

TEST(Shuffle, IsAPermutationOfAnySize) {
  for (uint64_t size = 1; size < 70; ++size) {
    std::set<uint64_t> seen;
    for (uint64_t position = 0; position < size; ++position) seen.insert(shuffled(position, size, size));
    ASSERT_EQ(seen.size(), size);
    ASSERT_EQ(*seen.rbegin(), size - 1);
  }
}

TEST(Shuffle, FavoursNoItemForFirstPlace) {
  for (const uint64_t size : {2U, 3U, 7U}) {
    std::vector<int> firsts(size);
    for (uint64_t seed = 0; seed < 2000 * size; ++seed) ++firsts[shuffled(0, size, seed)];
    EXPECT_THAT(firsts, testing::Each(AllOf(testing::Gt(1820), testing::Lt(2180))))
        << size;  // four deviations
  }
}

TEST(StudentTail, IsWhatTablesGive) {
  EXPECT_NEAR(student_tail(12.706, 1), 0.025, 1e-5);
  EXPECT_NEAR(student_tail(4.303, 2), 0.025, 1e-5);
  EXPECT_NEAR(student_tail(5.893, 5), 0.001, 1e-6);
  EXPECT_NEAR(student_tail(4.587, 10), 0.0005, 1e-6);
  EXPECT_NEAR(student_tail(-1.697, 30), 0.95, 1e-4);
}

}  // namespace nightbench
