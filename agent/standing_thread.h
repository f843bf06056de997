#pragma once

#include <condition_variable>
#include <future>
#include <mutex>
#include <thread>
#include <utility>

#include "base/immovable.h"

namespace nightbench {

// A worker thread that is reused between tasks, since starting a new one costs a short job several percent.
class StandingThread : Immovable {
 public:
  // Waits for its task to end.
  ~StandingThread() {
    hand_over({}, true);
    thread_.join();
  }

  // The previous task must have ended. The returned future does not block in its destructor.
  std::future<void> start(std::packaged_task<void()> task) {
    std::future<void> done = task.get_future();
    hand_over(std::move(task), false);
    return done;
  }

 private:
  void hand_over(std::packaged_task<void()> task, bool last) {
    {
      const std::scoped_lock lock(mutex_);
      if (!last) task_ = std::move(task);
      leaving_ = last;
    }
    changed_.notify_one();
  }

  void serve() {
    for (;;) {
      std::unique_lock lock(mutex_);
      changed_.wait(lock, [&] { return task_.valid() || leaving_; });
      if (!task_.valid()) return;
      std::packaged_task<void()> task = std::exchange(task_, {});
      lock.unlock();
      task();
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::packaged_task<void()> task_;
  bool leaving_ = false;
  std::thread thread_{[this] { serve(); }};  // last, since it uses the other members
};

}  // namespace nightbench
