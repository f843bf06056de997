#pragma once

// What a database holds, found through its indexes: the cost follows the size of the answer, and not the
// number of results.

#include <optional>
#include <string>
#include <vector>

#include "core/progress.h"
#include "storage/sqlite.h"

namespace nightbench {

// Those that ran here and those that were imported: the unfinished first, and then by their newest result.
std::vector<SweepId> all_sweeps(Sqlite& database);

struct SweepEntry {
  SweepProgress progress;  // an import is finished, at the time when it was imported
  bool imported = false;
};
// By its id or the first digits, its name, or "last". Throws an input error if several match.
std::optional<SweepEntry> find_sweep_entry(Sqlite& database, const std::string& reference);

// The newest earlier one of the same name and source that has an ok result.
std::optional<SweepId> previous_sweep(Sqlite& database, const SweepId& sweep);

// Both count no further than `most`.
size_t count_of_sweep(Sqlite& database, const SweepId& sweep, size_t most);
size_t count_of_checkpoint(Sqlite& database, const std::string& sha256, size_t most);
// Superseded ones too.
size_t count_of_all(Sqlite& database);
// Of all sweeps that ran here, without the results that are superseded.
std::map<std::string, size_t> counts_by_status(Sqlite& database);

struct CheckpointEntry {
  std::string sha256;
  std::optional<std::string> model;  // as its newest result names it
  std::optional<std::string> used_at;

  static void fields(auto& self, auto&& field) {
    field("checkpoint_sha256", self.sha256);
    field("model", self.model);
    field("used_at", self.used_at);
  }
};
// By their newest result.
std::vector<CheckpointEntry> all_checkpoints(Sqlite& database);

// When a machine was at work on a job.
struct JobSpan {
  ResultId result;
  SweepId sweep;
  std::string sweep_name;
  MachineId machine;
  std::string machine_name;
  Status status = Status::ok;
  double start = 0;  // seconds since 1970
  double end = 0;
};
// Of the newest `most` results, those of sweeps that ran here. The newest comes first.
std::vector<JobSpan> newest_spans(Sqlite& database, size_t most);

}  // namespace nightbench
