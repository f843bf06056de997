#pragma once

#include <future>

#include "agent/job/job_runner.h"
#include "agent/spool/spool.h"
#include "agent/standing_thread.h"

namespace nightbench {

// One job on its slot's thread, from its start until its result is in the spool. Destroying it stops the
// job, and waits for its processes to go.
class SlotThread {
 public:
  struct Ending {
    std::optional<std::string> summary;    // for the log; none if it left no result
    std::optional<std::string> disk_full;  // why not
  };

  // `ended` is raised when has_ended() becomes true. The spool may still be syncing the result then.
  SlotThread(StandingThread& thread, const JobRunner& runner, Spool& spool, const message::Assign& assignment,
             std::optional<DeviceLock> lock, double clock_offset, Wakeup& ended);
  SlotThread(const SlotThread&) = delete;
  SlotThread& operator=(const SlotThread&) = delete;
  ~SlotThread() {
    if (!done_.valid()) return;
    cancel();
    done_.wait();
  }

  void cancel() { cancel_.raise(); }
  JobControl& control() { return control_; }
  bool has_ended() const { return has_ended_; }
  // Once. Throws what the thread did.
  Ending take_ending() { return ending_.get_future().get(); }
  // Once, after that. Waits until the result is durable, and throws if it could not be made so.
  void finish() { done_.get(); }

 private:
  Wakeup cancel_;
  JobControl control_{cancel_};
  std::atomic<bool> has_ended_ = false;
  std::promise<Ending> ending_;
  std::future<void> done_;
};

}  // namespace nightbench
