#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "coordinator/scheduling/job_queue.h"
#include "core/result.h"

namespace nightbench {

using JobTest = std::function<bool(const JobKey&)>;

// A free slot, for which the sweep's queue has nothing now.
struct FreeSlot {
  const SweepSlot& sweep_slot;
  JobTest fits;
  bool is_queue_empty = true;          // its class has been given every job of the minimum trials
  std::optional<Seconds> time_left{};  // until the sweep's deadline
};

// Chooses the timed jobs that follow from a sweep's results, beyond those of its JobQueue. Its whole state
// follows from the calls of opened() and ended(), so a restart replays the stored ones. This base class wants
// no job.
class ExtraTrials {
 public:
  virtual ~ExtraTrials() = default;

  // A slot has changed which jobs the sweep has: see JobQueue::join().
  virtual void joined(const SweepSlot& /*sweep_slot*/) {}
  // Call both for every timed job of a hardware class, also of the minimum trials. A job may be opened twice.
  virtual void opened(const JobKey& /*job*/) {}
  virtual void ended(const JobKey& /*job*/, const Result& /*result*/) {}

  // Returns the jobs that the slot is to run back to back, if any. The caller opens them.
  virtual std::vector<JobKey> next(const FreeSlot& /*slot*/) { return {}; }
  // Stops wanting the jobs that no machine is left to run: see JobQueue::is_abandoned(). Returns jobs that
  // the caller is to open and skip, so that an unanswered question shows, and a retry can take it up.
  virtual std::vector<JobKey> give_up(const JobTest& /*is_abandoned*/) { return {}; }
  void stop() { stopped_ = true; }  // no further job is wanted

  virtual size_t made() const { return 0; }  // its jobs so far
  // Estimates how many more jobs it wants. The sweep does not end before this is 0.
  size_t wanted() const { return stopped_ ? 0 : count_wanted(); }

 private:
  virtual size_t count_wanted() const { return 0; }

  bool stopped_ = false;
};

// For adaptive `trials`: the point with the widest confidence interval goes next, until each is narrow enough
// or has had the maximum. For a `gate`: a pair goes on until it is decided. Either way a group gets its
// trials together.
std::unique_ptr<ExtraTrials> narrowing_trials(std::shared_ptr<const Plan> plan, uint64_t seed);

}  // namespace nightbench
