#pragma once

// What a database holds, found through its indexes: the cost follows the size of the answer, and not the
// number of results.

#include <optional>
#include <string>
#include <vector>

#include "core/progress.h"
#include "storage/sqlite.h"

namespace nightbench {

// Lists sweeps and imports: the unfinished first, and then by their newest result.
std::vector<SweepId> all_sweeps(Sqlite& database);

struct SweepEntry {
  SweepProgress progress;  // an import is finished, at the time when it was imported
  bool imported = false;
};
// Finds a sweep or import by a prefix of its id, its name, or "last". Throws an input error if several match.
std::optional<SweepEntry> find_sweep_entry(Sqlite& database, const std::string& reference);

// Finds the newest earlier sweep with an ok result and the same name, source, folder and repository.
std::optional<SweepId> previous_sweep(Sqlite& database, const SweepId& sweep);

// Both count results, and stop at `most`.
size_t count_of_sweep(Sqlite& database, const SweepId& sweep, size_t most);
size_t count_of_checkpoint(Sqlite& database, const std::string& sha256, size_t most);
// Counts all results, superseded ones too.
size_t count_of_all(Sqlite& database);
// It grows with each result, retraction and purge.
size_t chain_length(Sqlite& database);
// Counts the results of all sweeps that ran here, without those that are superseded.
std::map<std::string, size_t> counts_by_status(Sqlite& database);

struct CheckpointEntry {
  std::string sha256;
  std::optional<std::string> model;  // as its newest result names it
  std::optional<std::string> used_at;

  static void fields(auto& self, auto&& field) {
    field("checkpoint_sha256", self.sha256);
    NIGHTBENCH_EACH_FIELD(model, used_at);
  }
};
// Lists the checkpoints, the most recently used first.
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
// Returns a span for each of the newest `most` results, except imports. The newest comes first.
std::vector<JobSpan> newest_spans(Sqlite& database, size_t most);

}  // namespace nightbench
