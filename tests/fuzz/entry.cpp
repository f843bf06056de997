// libFuzzer's entry points. NIGHTBENCH_FUZZ names the reader, and its seeds are written to NIGHTBENCH_CORPUS.

#include <algorithm>
#include <cstdint>

#include "base/error.h"
#include "base/folders.h"
#include "tests/fuzz/readers.h"

namespace {

const nightbench::FuzzedReader* chosen = nullptr;

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** /*argv*/) {
  using namespace nightbench;
  const auto found = std::ranges::find(fuzzed_readers(), environment_variable("NIGHTBENCH_FUZZ").value_or(""),
                                       &FuzzedReader::name);
  if (found == fuzzed_readers().end()) throw input_error("NIGHTBENCH_FUZZ names no reader");
  chosen = &*found;
  const auto corpus = environment_variable("NIGHTBENCH_CORPUS");
  for (size_t index = 0; corpus && index < chosen->seeds.size(); ++index)
    write_file(fmt::format("{}/seed-{}", *corpus, index), chosen->seeds[index]);
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* bytes, size_t size) {
  try {
    chosen->read({reinterpret_cast<const char*>(bytes), size});
  } catch (const nightbench::Error&) {  // NOLINT(bugprone-empty-catch): a refusal is a right answer
  }
  return 0;
}
// NOLINTEND(readability-identifier-naming)
