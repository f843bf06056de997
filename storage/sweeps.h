#pragma once

// Sweeps: what a coordinator needs to carry on after a restart, and what `status` shows.

#include <vector>

#include "core/progress.h"
#include "storage/sqlite.h"

namespace nightbench {

void insert_sweep(Sqlite& database, const Submission& submission, const std::string& name, size_t total_jobs);
void insert_sweep_slot(Sqlite& database, const SweepId& sweep, const SweepSlot& sweep_slot);
void save_controls(Sqlite& database, const SweepId& sweep, const SweepControls& controls);
// Counts a result towards its sweep's progress.
void count_result(Sqlite& database, const Result& result);
// Undoes count_result(), for a job that is to run again.
void uncount_result(Sqlite& database, const SweepId& sweep, Status status);
// `waiting` is why some jobs cannot start, or empty.
void save_total_and_waiting(Sqlite& database, const SweepId& sweep, size_t total_jobs,
                            const std::string& waiting);
// `dropped` is how many of its jobs were never made.
void finish_sweep(Sqlite& database, const SweepId& sweep, size_t dropped);
void reopen_sweep(Sqlite& database, const SweepId& sweep);
// Lists the fleet's finished sweeps for which mark_announced() has not been called yet.
std::vector<SweepId> unannounced_sweeps(Sqlite& database);
void mark_announced(Sqlite& database, const SweepId& sweep);

std::optional<Submission> load_submission(Sqlite& database, const SweepId& sweep);
std::vector<SweepSlot> load_sweep_slots(Sqlite& database, const SweepId& sweep);
SweepControls load_controls(Sqlite& database, const SweepId& sweep);

std::vector<SweepId> unfinished_sweeps(Sqlite& database);
// Lists the unfinished sweeps that were submitted to the fleet, oldest first.
std::vector<SweepId> unfinished_fleet_sweeps(Sqlite& database);
// The newest sweep of `run` with this key, if it is unfinished.
std::optional<SweepId> unfinished_run(Sqlite& database, const std::string& run_key);

// Returns the sweep's progress, assuming that it is being served. See SweepProgress::interrupt().
std::optional<SweepProgress> sweep_progress(Sqlite& database, const SweepId& sweep);
// Returns the progress of the named sweep; by default, of all unfinished ones and the newest 20 others,
// oldest first.
std::vector<SweepProgress> progress_of(Sqlite& database, const std::optional<std::string>& reference);
// By "last", a name (its newest sweep), or the first digits of an id. Throws an input error if several match.
std::optional<SweepId> find_sweep(Sqlite& database, const std::string& reference);
// The same, but it throws if there is none.
SweepId require_sweep(Sqlite& database, const std::string& reference);
Error no_such_sweep(const Sqlite& database, const std::string& reference);

}  // namespace nightbench
