#pragma once

#include <map>
#include <stdexcept>

#include "coordinator/scheduling/active_sweep.h"

namespace nightbench {

struct Violation : std::runtime_error {
  using std::runtime_error::runtime_error;
};

inline void require(bool holds, const char* promise) {
  if (!holds) throw Violation(promise);
}

// What the database has committed. It checks each write against the promises.
struct SimulatedDatabase {
  struct Sweep {
    Submission submission;
    std::shared_ptr<const Plan> plan;
    SweepControls controls;
    std::vector<SweepSlot> sweep_slots;
    size_t total = 0;
    bool finished = false;
    bool was_cancelled = false;
    bool had_until = false;
  };

  void apply(const Write& change);
  // The results that no job has been made to replace, in the order in which they were stored.
  std::vector<const Result*> current_results(const SweepId& sweep) const;
  bool has_ended(const JobId& job) const;

  std::map<SweepId, Sweep> sweeps;
  std::map<JobId, JobRecord> jobs;
  std::map<JobId, Result> results;
  std::vector<JobId> result_order;  // the keys of `results`
  std::vector<Scoring> scorings;
  std::set<std::pair<JobId, std::string>> runs;  // each job that a machine, by name, ran to its end

 private:
  void apply_job(const JobRecord& job);
  void apply_result(const Result& result);
  void apply_finish(const SweepId& id);
};

}  // namespace nightbench
