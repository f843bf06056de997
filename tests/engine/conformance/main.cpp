// The conformance suite, for the back end that this program is linked to.

#include <gtest/gtest.h>

#include "engine/measure/workload.h"

int main(int argc, char** argv) try {
  testing::InitGoogleTest(&argc, argv);
  const auto backend = nightbench::make_backend();
  if (!testing::GTEST_FLAG(list_tests)) {
    fmt::print("On {} {}\n", name_of(backend->device()),
               describe_engine(*backend).instruction_set.value_or(""));
  }
  return RUN_ALL_TESTS();
} catch (const nightbench::Error& error) {
  constexpr int kSkipped = 77;
  const bool skipped = error.fault() == nightbench::Fault::unsupported;
  std::fprintf(stderr, "%s%s\n", skipped ? "SKIPPED: " : "", error.what());
  return skipped ? kSkipped : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
