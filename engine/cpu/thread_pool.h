#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <thread>
#include <vector>

#include "base/immovable.h"
#include "engine/thread_places.h"
#include "machine/placement.h"

namespace nightbench {

// Threads that live as long as the model. A decode step hands out hundreds of tasks of a few microseconds,
// so workers spin between them, and sleep only after a pause. Each has cores of its own, since two that
// share one take turns at every task. One thread at a time may call for_each.
class ThreadPool : Immovable {
 public:
  // The caller counts as one of the threads.
  explicit ThreadPool(size_t threads);
  ~ThreadPool();

  size_t threads() const { return threads_; }

  // Keeps the caller off the workers' cores, for as long as it holds the result.
  [[nodiscard]] Confinement place_caller() const { return Confinement(hands_.front()); }
  // Asks each thread where it is.
  ThreadPlaces places();

  // Calls body(item, thread) for each item below `items`, and returns when all are done. Thread t starts
  // on item t; the other items go to whoever is free. `body` must not throw.
  template <class Body>
  void for_each(size_t items, const Body& body) {
    run(items, &body, [](const void* context, size_t item, size_t thread) {
      (*static_cast<const Body*>(context))(item, thread);
    });
  }

 private:
  using Call = void (*)(const void* context, size_t item, size_t thread);
  static constexpr size_t kCacheLine = 128;  // Apple's; x86 fetches its 64-byte lines in pairs

  void run(size_t items, const void* context, Call call);
  void take_items(size_t thread);
  void serve(size_t thread);
  void stop();
  // Whether `ready` came true within the time that spinning is worth.
  template <class Ready>
  bool spin_until(const Ready& ready) const;

  alignas(kCacheLine) std::atomic<uint32_t> round_ = 0;
  Call call_ = nullptr;  // null tells the workers to end
  const void* context_ = nullptr;
  size_t items_ = 0;
  size_t threads_;
  bool crowded_;  // more threads than cores: spinning would hold up the thread that is waited for
  std::vector<Cpus> cores_ = allowed_cores();
  std::vector<Cpus> hands_ = deal_cores(cores_, threads_);  // [thread]
  std::vector<std::thread> workers_;
  alignas(kCacheLine) std::atomic<size_t> next_item_ = 0;
  alignas(kCacheLine) std::atomic<size_t> working_ = 0;
};

}  // namespace nightbench
