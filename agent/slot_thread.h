#pragma once

#include <future>

#include "agent/job/job_runner.h"
#include "agent/spool/spool.h"
#include "agent/standing_thread.h"
#include "base/immovable.h"

namespace nightbench {

// Runs one job on its slot's thread, until the result is in the spool. The destructor stops the job, and
// waits for its processes to exit.
class SlotThread : Immovable {
 public:
  struct Ending {
    std::optional<std::string> summary;    // a line for the log; empty if the job left no result
    std::optional<std::string> disk_full;  // the error, if a full disk is why there is no result
    bool ok = false;
  };

  // `ended` is raised when has_ended() becomes true. The spool may still be syncing the result then.
  SlotThread(StandingThread& thread, const JobRunner& runner, Spool& spool, const message::Assign& assignment,
             std::unique_ptr<Handover> handover, double clock_offset, Wakeup& ended);
  ~SlotThread() {
    if (!done_.valid()) return;
    cancel();
    done_.wait();
  }

  void cancel() { cancel_.raise(); }
  JobControl& control() { return control_; }
  bool has_ended() const { return has_ended_; }
  // Returns how the job ended, or rethrows the thread's exception. Call it only once.
  Ending take_ending() { return ending_.get_future().get(); }
  // Waits until the result is durable, and throws if that failed. Call it once, after take_ending().
  void finish() { done_.get(); }

 private:
  Wakeup cancel_;
  JobControl control_{cancel_};
  std::atomic<bool> has_ended_ = false;
  std::promise<Ending> ending_;
  std::future<void> done_;
};

}  // namespace nightbench
