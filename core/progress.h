#pragma once

#include <map>
#include <optional>
#include <string>

#include "core/result.h"

namespace nightbench {

enum class SweepState {
  running,
  waiting,  // none of its jobs is running
  paused,
  interrupted,  // its coordinator or its `nightbench run` is not up
  finished,
};
constexpr auto names_of(SweepState /*unused*/) {
  return spellings("running", "waiting", "paused", "interrupted", "finished");
}

struct SweepProgress {
  SweepId id;
  std::string name;
  bool from_run = false;
  SweepState state = SweepState::running;
  std::string submitted_at;
  std::optional<std::string> finished_at;
  std::optional<double> until;         // seconds since 1970
  std::optional<std::string> waiting;  // why some jobs cannot start
  size_t total = 0;
  size_t running = 0;
  std::map<std::string, size_t> ended;  // by status, without those that are superseded
  std::optional<Seconds> time_left;     // from the jobs so far, and how many run at once
  size_t dropped = 0;                   // jobs never created, as the sweep ended early; not in `total`

  size_t done() const {
    size_t jobs = 0;
    for (const auto& entry : ended) jobs += entry.second;
    return jobs;
  }
  size_t count(Status status) const { return lookup(ended, name_of(status)).value_or(0); }
  // Decides the exit code: at least one job ended ok, and none failed, timed out or gave wrong output.
  bool succeeded() const {
    return count(Status::ok) > 0 &&
           count(Status::failed) + count(Status::timeout) + count(Status::wrong_output) == 0;
  }
  // "12 ok, 1 oom".
  std::string outcome() const {
    std::vector<std::string> parts;
    for (const std::string& status : all_names<Status>()) {
      if (ended.contains(status)) parts.push_back(fmt::format("{} {}", ended.at(status), status));
    }
    if (dropped > 0) parts.push_back(fmt::format("{} more never made", dropped));
    return join(parts, ", ");
  }
  // Marks an unfinished sweep as interrupted. Call it when no coordinator or `nightbench run` is serving it.
  void interrupt() {
    if (state == SweepState::running || state == SweepState::waiting) state = SweepState::interrupted;
    running = 0;
    time_left.reset();
  }

  static void fields(auto& self, auto&& field) {
    field("sweep_id", self.id);
    NIGHTBENCH_EACH_FIELD(name, from_run, state, submitted_at, finished_at, until, waiting, total, running,
                          ended, time_left, dropped);
  }
};

// The outcome of importing one file.
struct ImportCounts {
  size_t added = 0;
  size_t present = 0;    // were stored already, and are unchanged
  size_t corrected = 0;  // of those added, the ones that supersede an earlier import of their measurement
  size_t doubled = 0;    // of those added, the ones kept beside an earlier import with another --set
  SweepId sweep;         // of the last result
  size_t purged = 0;     // were purged here, and stay out
  size_t remarks = 0;    // tags, notes and retractions that a merge applied, each counted for every result
  NIGHTBENCH_FIELDS(added, present, corrected, doubled, sweep, purged, remarks)
};

}  // namespace nightbench
