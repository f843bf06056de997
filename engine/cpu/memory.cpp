#include "engine/cpu/memory.h"

#include <sys/mman.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <utility>

#ifdef __GLIBC__
#include <malloc.h>
#endif

#include "base/error.h"
#include "base/units.h"

namespace nightbench {

namespace {

// Blocks are made and freed by one thread.
struct BlockTally {
  size_t held = 0;
  size_t peak = 0;
};

BlockTally& block_tally() {
  static BlockTally tally;
  return tally;
}

}  // namespace

void return_freed_memory() {
#ifdef __GLIBC__
  ::malloc_trim(0);
#endif
}

size_t Block::take_peak() { return std::exchange(block_tally().peak, block_tally().held); }

void Block::Release::operator()(std::byte* memory) const {
  block_tally().held -= size;
  std::free(memory);
}

Block::Block(size_t bytes) : memory_(nullptr, {bytes}) {
  constexpr size_t kHugePage = size_t{2} << 20;
  const bool large = bytes >= 2 * kHugePage;
  void* memory = nullptr;
  if (::posix_memalign(&memory, large ? kHugePage : 128, std::max<size_t>(bytes, 1)) != 0) {
    throw Error(Fault::out_of_memory, "cannot allocate " + format_quantity(static_cast<double>(bytes), "B"));
  }
  memory_.reset(static_cast<std::byte*>(memory));
  block_tally().held += bytes;
  block_tally().peak = std::max(block_tally().peak, block_tally().held);
#ifdef MADV_HUGEPAGE
  if (large) ::madvise(memory, bytes, MADV_HUGEPAGE);
#endif
  std::memset(memory, 0, bytes);
}

}  // namespace nightbench
