#include "machine/placement.h"

#include "tests/support/expect.h"

namespace nightbench {

TEST(Placement, ThreadsShareACoreOnlyWhenTheCoresAreTooFew) {
  using Hands = std::vector<Cpus>;
  const Hands cores = {{0, 4}, {1, 5}, {2}, {3}};
  EXPECT_EQ(deal_cores(cores, 1), (Hands{{0, 4, 1, 5, 2, 3}}));
  EXPECT_EQ(deal_cores(cores, 2), (Hands{{0, 4, 2}, {1, 5, 3}}));
  EXPECT_EQ(deal_cores(cores, 4), cores);
  EXPECT_EQ(deal_cores(cores, 5), (Hands{{0}, {1}, {2}, {3}, {4}}));
  EXPECT_EQ(deal_cores(cores, 7), Hands(7));
  EXPECT_EQ(deal_cores({}, 2), Hands(2));
}

TEST(Placement, AConfinedThreadMovesThereAndIsFreeAfterwards) {
  const std::vector<Cpus> cores = allowed_cores();
  EXPECT_EQ(cores.empty(), !current_cpu());
  for (const Cpus& core : cores) {
    const Confinement confined({core.back()});
    EXPECT_EQ(current_cpu(), core.back());
    EXPECT_EQ(allowed_cores(), std::vector<Cpus>{{core.back()}});
  }
  EXPECT_EQ(allowed_cores(), cores);
}

}  // namespace nightbench
