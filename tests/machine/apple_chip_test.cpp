#include "machine/apple_chip.h"

#include <unistd.h>

#include "base/folders.h"
#include "tests/support/expect.h"

namespace nightbench {

class AppleChip : public testing::Test {
 protected:
  void TearDown() override { step_every(0); }
  void step_every(Seconds step) const { fake.find<void(double)>("fake_cpu_step")(step); }

  const Path library = program_folder() / "fakes/apple-chip.so";
  const SharedLibrary fake{library};
  const Wakeup never;
};

// The fake's counters stand at 1,000 seconds' worth.
TEST_F(AppleChip, EnergyCountsEachPartOnceAndTheGpuOnlyForItsJobs) {
  const double cpu = AppleEnergyMeter(Device::cpu, library).joules().value();
  EXPECT_NEAR(AppleEnergyMeter(Device::metal, library).joules().value() / cpu, 7.5 / 3.5, 0.1);
  EXPECT_EQ(AppleEnergyMeter(Device::cpu, "/no/such/library").joules(), std::nullopt);
  EXPECT_EQ(AppleEnergyMeter(Device::cpu, library).window(), 2);
}

TEST_F(AppleChip, ACounterThatStepsLengthensTheWindow) {
  step_every(0.5);
  AppleEnergyMeter meter(Device::metal, library);
  for (const Seconds end = steady_now() + 30; meter.window() < 8 && steady_now() < end; never.wait(0.05))
    ASSERT_TRUE(meter.joules());
  EXPECT_THAT(meter.window(), AllOf(testing::Ge(8), testing::Le(12)));
}

TEST_F(AppleChip, TheGpusJoulesDoNotStandForAJobWhoseOtherCountersAreSlowOrFrozen) {
  for (const Seconds step : {2, 900}) {
    step_every(step);
    AppleEnergyMeter meter(Device::metal, library);
    ASSERT_TRUE(meter.joules());
    // As during one long generation, only the meter's own thread looks.
    for (const Seconds end = steady_now() + 30; meter.window() <= 14 && steady_now() < end;) never.wait(0.05);
    EXPECT_EQ(meter.joules(), std::nullopt) << step;
  }
}

TEST_F(AppleChip, AllCoresButTheEfficiencyOnesAreFast) {
  const auto cores = [&](const char* first, int first_cores, const char* second, int second_cores) {
    fake.find<void(const char*, int, const char*, int)>("fake_levels")(first, first_cores, second,
                                                                       second_cores);
    return apple_fast_cores(library);
  };
  EXPECT_EQ(cores("Super", 5, "Performance", 10), 15);
  EXPECT_EQ(cores("Super", 4, "Efficiency", 6), 4);
  EXPECT_EQ(cores("Performance", 8, "Efficiency", 2), 8);
  EXPECT_EQ(cores("", 8, "", 2), 8);
}

TEST_F(AppleChip, EachReadingOfTheLoadIsFresh) {
  for (int reading = 0; reading < 20; ++reading) {
    const Seconds before = apple_cpu_busy(library).value();
    EXPECT_NEAR(apple_cpu_busy(library).value() - before, 14.0 / static_cast<double>(::sysconf(_SC_CLK_TCK)),
                1e-9);
  }
}

}  // namespace nightbench
