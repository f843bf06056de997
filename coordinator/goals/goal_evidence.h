#pragma once

#include <map>
#include <set>

#include "base/statistics/estimates.h"
#include "coordinator/goals/surrogate.h"
#include "coordinator/scheduling/job_queue.h"

namespace nightbench {

// The trials behind one of a goal's answers: of one hardware class, and one value of `per`.
class GoalEvidence {
 public:
  explicit GoalEvidence(const Goal& goal) : goal_(goal) {}

  bool opened(const JobKey& job);  // returns whether the job is new
  void ended(const JobKey& job, const Result& result);

  size_t jobs() const { return jobs_; }
  bool has_open_jobs() const { return !open_.empty(); }
  int next_trial(uint32_t point) const {
    return points_.contains(point) ? points_.at(point).trials.rbegin()->first + 1 : 1;
  }

  // These two are for a search.
  const std::vector<Sample>& samples() const { return samples_; }
  std::vector<uint64_t> pending() const;

  // The point with the best median, of those whose medians meet the limits and that confirming has not
  // refuted.
  std::optional<uint32_t> leader() const;
  // The points whose further trials could change the leader, the neediest first. Those with an open job are
  // left out.
  std::vector<uint32_t> contenders(size_t most_trials) const;

  struct Confirming {
    enum class State { unstarted, under_way, holds, refuted };
    State state = State::unstarted;  // of the point that was chosen last
    size_t attempts = 0;             // how many points have been chosen
    JobKey job{};                    // one of that point
    size_t lacking = 0;              // jobs that it has yet to be given
  };
  Confirming confirming() const;
  bool was_chosen(uint32_t point) const { return chosen_.contains(point); }

 private:
  struct Trial {
    bool confirms = false;
    bool is_open = true;
    bool has_failed = false;
    std::vector<std::optional<double>> values{};  // see Sample
  };
  struct Standing {
    double median = 0;
    Interval range;  // that holds the true median, however the trials were stopped
  };
  struct Point {
    std::map<int, Trial> trials;
    std::vector<Standing>
        standings;  // by Goal::metrics(); none if too many trials failed, or a metric is missing
  };

  std::vector<Standing> standings_of(const Point& point, bool only_confirming) const;
  bool meets_limits(const std::vector<Standing>& standings, double (*pick)(const Standing&, Better)) const;
  Confirming confirming_of(const JobKey& job) const;

  const Goal& goal_;
  std::map<uint32_t, Point> points_;
  std::map<std::pair<uint32_t, int>, uint64_t> open_;  // by point and trial: the combination
  std::map<uint32_t, JobKey> chosen_;                  // by point: a job that confirms it
  std::vector<Sample> samples_;
  size_t jobs_ = 0;
};

}  // namespace nightbench
