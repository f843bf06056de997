#include "machine/rapl.h"

#include "tests/support/expect.h"
#include "tests/support/fixtures.h"

namespace nightbench {

TEST(Rapl, AddsPackagesAndMemoryAcrossWrapAround) {
  const ScratchFolder root;
  const auto set_all = [&](int64_t microjoules) {
    for (const auto& [zone, name] : std::map<std::string, std::string>{{"intel-rapl:0", "package-0"},
                                                                       {"intel-rapl:0:0", "core"},
                                                                       {"intel-rapl:0:1", "dram"},
                                                                       {"intel-rapl:1", "psys"},
                                                                       {"intel-rapl-mmio:0", "package-0"}}) {
      write_rapl_zone(root.path(), zone, name, microjoules);
    }
  };
  set_all(kFakeRaplRange - 3'000'000);
  RaplMeter meter(root.path());
  EXPECT_EQ(meter.joules(10), 0);
  set_all(2'000'000);
  EXPECT_EQ(meter.joules(11), 2 * 5);
  // By now a package could have gone the whole way round unseen.
  EXPECT_EQ(meter.joules(11 + 70), std::nullopt);
}

TEST(Rapl, SaysWhyItHasNoReading) {
  const ScratchFolder root;
  EXPECT_THAT(RaplMeter(root.path()).obstacle(), HasSubstr("no RAPL counters"));
  write_rapl_zone(root.path(), "intel-rapl:0", "package-0", 1);
  std::filesystem::remove(root.path() / "sys/class/powercap/intel-rapl:0/energy_uj");
  EXPECT_THAT(RaplMeter(root.path()).obstacle(), HasSubstr("chmod"));
  EXPECT_EQ(RaplMeter(root.path()).joules(0), std::nullopt);
}

}  // namespace nightbench
