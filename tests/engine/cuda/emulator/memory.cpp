#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cstring>
#include <map>
#include <span>

#include "tests/engine/cuda/emulator/emulator.h"

namespace nightbench::emulator {
namespace {

constexpr size_t kAlignment = 256;
constexpr unsigned char kNotANumber = 0xFF;  // in every float format, and -1 as an index

unsigned char* arena() {
  static void* const start = ::mmap(nullptr, kMemoryBytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  return static_cast<unsigned char*>(start);
}

std::map<size_t, size_t> sizes_by_offset;

// With a gap after it, which no one may write to.
size_t footprint(size_t bytes) { return (bytes / kAlignment + 2) * kAlignment; }

size_t offset_of(const void* address) {
  return reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(arena());
}

void with_range_open(size_t offset, size_t bytes, const std::function<void()>& body) {
  const size_t start = offset - offset % static_cast<size_t>(::sysconf(_SC_PAGESIZE));
  ::mprotect(arena() + start, offset + bytes - start, PROT_READ | PROT_WRITE);
  body();
  ::mprotect(arena() + start, offset + bytes - start, PROT_NONE);
}

}  // namespace

void with_memory_open(const std::function<void()>& body) {
  if (sizes_by_offset.empty()) return body();
  const auto& [start, size] = *sizes_by_offset.rbegin();
  with_range_open(0, start + footprint(size), body);
}

void* allocate(size_t bytes) {
  size_t offset = kAlignment;
  for (const auto& [start, size] : sizes_by_offset) {
    if (offset + footprint(bytes) <= start) break;
    offset = start + footprint(size);
  }
  if (bytes > kMemoryBytes || offset + footprint(bytes) > kMemoryBytes) return nullptr;
  sizes_by_offset[offset] = bytes;
  unsigned char* block = arena() + offset;
  ASAN_UNPOISON_MEMORY_REGION(block, footprint(bytes));
  with_range_open(offset, footprint(bytes), [&] { std::memset(block, kNotANumber, footprint(bytes)); });
  ASAN_POISON_MEMORY_REGION(block + bytes, footprint(bytes) - bytes);
  return block;
}

void release(void* block) {
  const auto entry = sizes_by_offset.extract(offset_of(block));
  if (!entry) {
    fail("what was freed is no allocation");
    return;
  }
  const std::span whole(static_cast<unsigned char*>(block), footprint(entry.mapped()));
  ASAN_UNPOISON_MEMORY_REGION(block, whole.size());
  with_range_open(entry.key(), whole.size(), [&] {
    if (std::ranges::any_of(whole.subspan(entry.mapped()),
                            [](unsigned char byte) { return byte != kNotANumber; }))
      fail("something wrote past the end of an allocation");
    std::memset(block, kNotANumber, whole.size());
  });
  ASAN_POISON_MEMORY_REGION(block, whole.size());
}

size_t free_memory() {
  size_t bytes = kMemoryBytes;
  for (const auto& entry : sizes_by_offset) bytes -= footprint(entry.second);
  return bytes;
}

bool is_on_device(const void* address, size_t bytes) {
  const auto next = sizes_by_offset.upper_bound(offset_of(address));
  if (offset_of(address) >= kMemoryBytes || next == sizes_by_offset.begin()) return false;
  const auto& [start, size] = *std::prev(next);
  return offset_of(address) + bytes <= start + size;
}

}  // namespace nightbench::emulator
