#include "tests/fuzz/readers.h"
#include "tests/support/expect.h"

namespace nightbench {

// Keeps the fuzzers' seeds good, and shakes them a little. `ops/test-slow fuzz` runs libFuzzer itself.
TEST(FuzzedReaders, AcceptTheirSeedsAndRefuseOrReadWhatIsMangled) {
  Random random(4);
  for (const FuzzedReader& reader : fuzzed_readers()) {
    int refused = 0;
    for (const std::string& seed : reader.seeds) {
      EXPECT_EQ(error_of([&] { reader.read(seed); }), "(nothing was thrown)") << reader.name;
      for (int time = 0; time < 30; ++time)
        refused += static_cast<int>(error_of([&] {
                                      reader.read(mutated(seed, random, "{}[]():,-09e \"\n\xFF"));
                                    }) != "(nothing was thrown)");
    }
    EXPECT_GT(refused, 0) << reader.name;
  }
}

}  // namespace nightbench
