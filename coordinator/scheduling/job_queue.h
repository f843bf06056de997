#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "sweeps/plan.h"

namespace nightbench {

struct JobKey {
  std::string queue;  // a hardware class, or the name of a stand-in queue (see JobQueue)
  uint32_t point = 0;
  int trial = 0;  // from 1; 0 for a job that is not timed
  JobPurpose purpose = JobPurpose::measure;
  std::optional<uint64_t> combination{};  // see JobRecord
};

// The jobs of one sweep that have not been given out, in the order they should go: trial after trial, each
// a seeded shuffle of the plan's groups. A group is jobs that run back to back on one slot (see Plan::group),
// and a slot is a place on an agent for one job. No job is stored; a queue is a position in that order.
//
// Each hardware class that joins gets a queue. Jobs that no slot can run go in a stand-in queue, from which
// they can only be skipped: one for the points that no class takes, or one for each named machine that has
// not connected. Jobs are "attended" while a connected slot can run them.
//
// A search chooses its own jobs, so its classes' queues are empty, and a stand-in queue has one job to skip.
class JobQueue {
 public:
  // A queue is abandoned once it has been unattended for `wait`, counted from `start` at the earliest.
  JobQueue(std::shared_ptr<const Plan> plan, uint64_t seed, Seconds wait, Seconds start);

  void grow();  // call it when the plan may have admitted points
  // Records that a job was given out already. When restoring a sweep, call it before any join().
  void mark_taken(const JobKey& job);
  // Records that the slot is connected now. Returns true if that changed which jobs the sweep has.
  bool join(const SweepSlot& sweep_slot, Seconds now);

  struct Group {
    std::vector<JobKey> jobs;  // in running order; none if there is nothing for the slot
    bool whole = false;        // none of the group was taken before, so its pairs are complete
  };
  // Removes and returns the slot's next group. Returns no jobs if none is left, or if `welcome` rejects it.
  Group take(const SweepSlot& sweep_slot, const std::function<bool(const Group&)>& welcome = {});
  // Whether the job is in this slot's own queue, and the slot can run it.
  bool fits(const SweepSlot& sweep_slot, const JobKey& job) const;

  // Whether the slot could run a job that was put in a stand-in queue.
  bool could_adopt(const SweepSlot& sweep_slot, const JobKey& job) const;
  // For a retry that moves from a stand-in queue to a class: takes that trial in the class's queue. Returns
  // false if the class has had the trial already, or the sweep is not sealed and so will still give it out.
  bool claim(const JobKey& job);

  // Restarts the wait for absent machines.
  void wait_anew(Seconds now) { start_ = std::max(start_, now); }
  // Empties the queue for good: slots that join later add no jobs.
  void seal();
  // Removes and returns up to about `limit` of the remaining jobs, from any queue.
  std::vector<JobKey> take_any(size_t limit);

  // Removes and returns up to about `limit` jobs from abandoned queues.
  std::vector<JobKey> take_abandoned(Seconds now, size_t limit);
  bool is_abandoned(const JobKey& job, Seconds now) const;
  // Returns why no connected slot can run the job, as text for the user.
  std::string obstacle(const JobKey& job) const;
  // Returns the obstacle() of some job that is unattended now, or an empty string.
  std::string waiting_for(Seconds now) const;
  bool is_attended(const JobKey& job, Seconds now) const;

  size_t left() const;
  size_t total() const { return taken_ + left(); }
  size_t left(const std::string& queue) const;
  std::map<std::string, size_t> left_by_queue() const;
  static bool is_stand_in(const std::string& queue) { return queue.starts_with('('); }

 private:
  // What slots of one class can differ in. A lane holds a queue's groups that have the same needs.
  struct LaneNeeds {
    bool best_device = false;  // the one that `device: auto` picks
    bool commands = false;
    size_t gpus = 1;

    bool operator==(const LaneNeeds&) const = default;
  };

  struct Lane {
    bool open = false;
    uint64_t position = 0;  // trial * groups + place in that trial's shuffle
    size_t left = 0;
    Seconds attended_at = -1;
    uint32_t example = 0;  // one of its points
  };
  struct Queue {
    std::optional<Hardware> hardware;
    size_t most_gpus = 0;                // of any agent that has joined
    std::vector<bool> suits;             // [point]
    std::vector<Lane> lanes;             // as lane_needs_
    std::vector<bool> taken;             // [trial - 1, point]; grown on demand
    std::vector<uint32_t> taken_trials;  // [point]
  };

  Queue& queue_named(const std::string& name);
  size_t lane_of(size_t point) const { return group_lanes_[plan_->group_of(point)]; }
  bool serves(const SweepSlot& sweep_slot, size_t lane) const;
  bool set_taken(Queue& queue, const JobKey& job) const;
  void open_lane(Queue& queue, size_t lane);
  void rebuild_stand_ins();
  size_t bit_of(const JobKey& job) const { return static_cast<size_t>(job.trial - 1) * points_ + job.point; }
  Group peek(const std::string& name, size_t lane);
  void remove(const Group& group);
  std::vector<JobKey> take_where(size_t limit,
                                 const std::function<bool(const std::string&, const Lane&)>& wanted);
  static bool is_attended(const std::string& name, const Lane& lane, Seconds now) {
    return !is_stand_in(name) && lane.attended_at >= now;
  }
  bool is_abandoned(const std::string& name, const Lane& lane, Seconds now) const;

  std::shared_ptr<const Plan> plan_;
  size_t points_;  // of the plan, before it admitted any
  size_t trials_;
  uint64_t seed_;
  Seconds wait_;
  Seconds start_;
  std::vector<LaneNeeds> lane_needs_;
  std::vector<uint8_t> group_lanes_;
  std::map<std::string, Queue> queues_;
  std::set<std::string> absent_machines_;
  size_t taken_ = 0;
  bool sealed_ = false;
};

}  // namespace nightbench
