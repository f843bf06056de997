#include "tests/support/allocations.h"

#include <atomic>
#include <cstdlib>
#include <new>

namespace nightbench {
namespace {

std::atomic<size_t> allocation_count = 0;

}  // namespace

size_t allocations_so_far() { return allocation_count; }

}  // namespace nightbench

#ifdef NIGHTBENCH_SANITIZED

// Replacing new would take the sanitizer's checks of it away, so this uses the sanitizer's own hook.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" void __sanitizer_malloc_hook(const volatile void* /*memory*/, size_t /*size*/) {
  ++nightbench::allocation_count;
}

#else

void* operator new(size_t size) {
  ++nightbench::allocation_count;
  if (void* memory = std::malloc(size > 0 ? size : 1)) return memory;
  throw std::bad_alloc();
}

void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*size*/) noexcept { std::free(memory); }

#endif
