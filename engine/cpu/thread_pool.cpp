#include "engine/cpu/thread_pool.h"

#include <algorithm>
#include <system_error>

#include "base/error.h"
#include "machine/host.h"

namespace nightbench {
namespace {

void relax_cpu() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

}  // namespace

ThreadPool::ThreadPool(size_t threads)
    : threads_(threads), crowded_(threads > static_cast<size_t>(allotted_cores())) {
  try {
    for (size_t thread = 1; thread < threads; ++thread)
      workers_.emplace_back([this, thread] { serve(thread); });
  } catch (const std::system_error& error) {
    stop();
    throw environment_error("cannot start {} threads: {}", threads, error.what());
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  call_ = nullptr;
  ++round_;
  round_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

ThreadPlaces ThreadPool::places() {
  const Confinement placed = place_caller();
  ThreadPlaces places{std::vector<int>(threads_)};
  for_each(threads_,
           [&](size_t /*item*/, size_t thread) { places.cpus[thread] = current_cpu().value_or(-1); });
  for (const Cpus& core : cores_) {
    const auto count =
        std::ranges::count_if(places.cpus, [&](int cpu) { return std::ranges::count(core, cpu) > 0; });
    places.most_on_a_core = std::max(places.most_on_a_core, static_cast<size_t>(count));
  }
  return places.most_on_a_core > 0 ? places : ThreadPlaces{};
}

template <class Ready>
bool ThreadPool::spin_until(const Ready& ready) const {
  constexpr int kSpins = 2000;   // some tens of microseconds
  constexpr int kYields = 4000;  // some milliseconds
  for (int i = crowded_ ? kSpins : 0; i < kSpins + kYields; ++i) {
    if (ready()) return true;
    if (i < kSpins) {
      relax_cpu();
    } else {
      std::this_thread::yield();
    }
  }
  return false;
}

void ThreadPool::run(size_t items, const void* context, Call call) {
  if (items <= 1 || threads_ == 1) {
    for (size_t item = 0; item < items; ++item) call(context, item, 0);
    return;
  }
  call_ = call;
  context_ = context;
  items_ = items;
  next_item_.store(threads_, std::memory_order_relaxed);
  working_.store(threads_ - 1, std::memory_order_relaxed);
  ++round_;
  round_.notify_all();
  take_items(0);
  while (!spin_until([&] { return working_.load(std::memory_order_acquire) == 0; })) {
  }
}

void ThreadPool::take_items(size_t thread) {
  for (size_t item = thread; item < items_; item = next_item_.fetch_add(1, std::memory_order_relaxed)) {
    call_(context_, item, thread);
    if (items_ <= threads_) break;
  }
}

void ThreadPool::serve(size_t thread) {
  const Confinement own(hands_[thread]);
  for (uint32_t seen = 0;; ++seen) {
    if (!spin_until([&] { return round_.load(std::memory_order_acquire) != seen; })) round_.wait(seen);
    if (call_ == nullptr) return;
    take_items(thread);
    working_.fetch_sub(1, std::memory_order_release);
  }
}

}  // namespace nightbench
