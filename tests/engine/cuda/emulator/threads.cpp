// Each thread of a block is a fiber, which yields where threads meet.

#include <cuda_runtime.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <boost/context/fiber.hpp>
#include <cstring>
#include <span>

#include "tests/engine/cuda/emulator/emulator.h"

namespace nightbench::cuda {
uint4 shared_chunks[emulator::kSharedBytes / sizeof(uint4) + 1];
}

namespace nightbench::emulator {
namespace {

constexpr size_t kWarpSize = 32;

struct Stop {
  enum class Kind { none, block, warp, ended };
  Kind kind = Kind::none;
  const char* file = nullptr;
  int line = 0;

  bool is_same_as(const Stop& other) const { return kind == other.kind && line == other.line; }
  std::string place() const { return fmt::format("{}:{}", file, line); }
};

struct Thread {
  boost::context::fiber fiber;
  Stop stop;
  // What it gave to the last two shuffles: a lane may reach the next before another has read from the last.
  std::array<uint32_t, 2> given{};
  size_t shuffles = 0;
};

// Never destroyed, since that would unwind each fiber by an exception.
std::array<Thread, 1024>& threads = *new std::array<Thread, 1024>;
const std::function<void()>* kernel_body = nullptr;
size_t shared_bytes = 0;

boost::context::fiber scheduler;
boost::context::fiber* switched_from = nullptr;
// The lanes of the warp that is running, in the order that they take their turns.
std::array<Thread*, kWarpSize> line_up;
size_t turns_left = 0;

// Lanes hand over to each other, which is several times faster than through the scheduler.
[[gnu::always_inline]] inline void hand_over(boost::context::fiber& own) {
  Thread* next = turns_left > 0 ? line_up[--turns_left] : nullptr;
  if (next != nullptr) thread_in_block.x = static_cast<unsigned>(next - threads.data());
  switched_from = &own;
  boost::context::fiber previous = std::move(next != nullptr ? next->fiber : scheduler).resume();
  switched_from->swap(previous);
}

[[gnu::always_inline]] inline void yield(const Stop& stop) {
  Thread& thread = threads[thread_in_block.x];
  thread.stop = stop;
  hand_over(thread.fiber);
}

boost::context::fiber run_kernels(boost::context::fiber&& previous) {
  *switched_from = std::move(previous);
  while (true) {
    (*kernel_body)();
    yield({Stop::Kind::ended});
  }
}

// Until it ends, or waits for its block.
void run_warp(std::span<Thread> lanes, bool backwards) {
  for (bool met = true; met;) {
    for (size_t i = 0; i < lanes.size(); ++i) {
      Thread& lane = lanes[backwards ? i : lanes.size() - 1 - i];
      if (!lane.fiber) lane.fiber = boost::context::fiber(run_kernels);
      if (lane.stop.kind == Stop::Kind::none) line_up[turns_left++] = &lane;
    }
    if (turns_left > 0) hand_over(scheduler);
    met = false;
    const Stop first = lanes.front().stop;
    for (Thread& lane : lanes) {
      if (!lane.stop.is_same_as(first) &&
          (first.kind == Stop::Kind::warp || lane.stop.kind == Stop::Kind::warp))
        fail("not every lane in the mask came to " +
             (first.kind == Stop::Kind::warp ? first : lane.stop).place());
      if (lane.stop.kind != Stop::Kind::warp) continue;
      lane.stop = {};
      met = true;
    }
  }
}

void run_block(std::span<Thread> block, bool backwards) {
  for (Thread& thread : block) thread.shuffles = 0;
  for (Thread& thread : block) thread.stop = {};
  const size_t warps = block.size() / kWarpSize;
  for (bool met = true; met;) {
    for (size_t i = 0; i < warps; ++i)
      run_warp(block.subspan((backwards ? warps - 1 - i : i) * kWarpSize, kWarpSize), backwards);
    met = false;
    const Stop first = block.front().stop;
    for (Thread& thread : block) {
      if (!thread.stop.is_same_as(first))
        fail("not every thread came to the barrier at " +
             (first.kind == Stop::Kind::block ? first : thread.stop).place());
      if (thread.stop.kind != Stop::Kind::block) continue;
      thread.stop = {};
      met = true;
    }
  }
}

void wait_at(const Stop& stop) {
  if (thread_in_block.x == 0) state.barriers.insert(stop.place());
  if (state.removed_barrier.empty() || state.removed_barrier != stop.place()) yield(stop);
}

}  // namespace

void meet_block(const char* file, int line) { wait_at({Stop::Kind::block, file, line}); }
void meet_lanes(const char* file, int line) { wait_at({Stop::Kind::warp, file, line}); }

uint32_t meet_warp(unsigned mask, uint32_t value, int apart, const char* file, int line) {
  if (mask != ~0U || apart < 0 || apart >= 32)
    fail("a shuffle's mask is not the whole warp, or it reaches outside it");
  const size_t own = thread_in_block.x;
  const size_t turn = threads[own].shuffles++ % 2;
  threads[own].given[turn] = value;
  yield({Stop::Kind::warp, file, line});
  return threads[own ^ (static_cast<size_t>(apart) % kWarpSize)].given[turn];
}

size_t warp_turn() { return threads[thread_in_block.x].shuffles % 2; }

bool is_shared_chunk(const void* address) {
  const size_t offset =
      reinterpret_cast<uintptr_t>(address) - reinterpret_cast<uintptr_t>(cuda::shared_chunks);
  return offset < shared_bytes && offset % sizeof(uint4) == 0;
}

bool may_load(const void* address, size_t size) {
  state.loaded_bytes += size;
  if (reinterpret_cast<uintptr_t>(address) % size != 0) fail("a load is misaligned");
  if (!is_on_device(address, size)) fail("a load is outside every allocation");
  return state.fault.empty();
}

void run_grid(const cudaLaunchConfig_t& config, const std::function<void()>& thread) {
  const std::span shared(reinterpret_cast<unsigned char*>(cuda::shared_chunks), sizeof cuda::shared_chunks);
  const std::span beyond = shared.subspan(config.dynamicSmemBytes);
  const std::span fence = beyond.first(std::min<size_t>(beyond.size(), 256));
  std::memset(fence.data(), 0xFF, fence.size());
  ASAN_POISON_MEMORY_REGION(beyond.data(), beyond.size());
  kernel_body = &thread;
  shared_bytes = config.dynamicSmemBytes;
  grid_size = config.gridDim;
  block_size = config.blockDim;
  // Blocks, warps and lanes go in one order or the other, unevenly, so that each kernel meets both.
  static uint64_t launches = 0;
  const bool backwards = state.backwards.value_or((++launches * 0x9E3779B97F4A7C15 >> 63) != 0);
  const unsigned count = grid_size.x * grid_size.y * grid_size.z;
  for (unsigned i = 0; i < count && state.fault.empty(); ++i) {
    const unsigned index = backwards ? count - 1 - i : i;
    block_in_grid = {index % grid_size.x, index / grid_size.x % grid_size.y,
                     index / grid_size.x / grid_size.y};
    std::memset(shared.data(), 0xFF, config.dynamicSmemBytes);
    run_block(std::span(threads).first(block_size.x), backwards);
  }
  ASAN_UNPOISON_MEMORY_REGION(beyond.data(), beyond.size());
  if (std::ranges::any_of(fence, [](unsigned char byte) { return byte != 0xFF; }))
    fail("a kernel wrote past its shared memory");
}

}  // namespace nightbench::emulator
