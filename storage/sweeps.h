#pragma once

// Stored sweeps: what a coordinator needs to carry on after a restart, and what `nightbench status` shows.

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
// `dropped` counts the jobs that were never created, because the sweep ended early.
void finish_sweep(Sqlite& database, const SweepId& sweep, size_t dropped);
void reopen_sweep(Sqlite& database, const SweepId& sweep);  // undoes finish_sweep(), for a retry
// To announce a finished fleet sweep is to run the coordinator's --on-finish command and --webhook for it.
// These list the sweeps that still need that, and record that it was done.
std::vector<SweepId> unannounced_sweeps(Sqlite& database);
void mark_announced(Sqlite& database, const SweepId& sweep);

std::optional<Submission> load_submission(Sqlite& database, const SweepId& sweep);
std::vector<SweepSlot> load_sweep_slots(Sqlite& database, const SweepId& sweep);
SweepControls load_controls(Sqlite& database, const SweepId& sweep);

std::vector<SweepId> unfinished_sweeps(Sqlite& database);
// Lists the unfinished sweeps that were submitted to the fleet, oldest first.
std::vector<SweepId> unfinished_fleet_sweeps(Sqlite& database);
// Returns the newest sweep that has this Submission::run_key, if that sweep is unfinished.
std::optional<SweepId> unfinished_run(Sqlite& database, const std::string& run_key);

// Returns the sweep's progress as if a coordinator were up. If none is, call SweepProgress::interrupt().
std::optional<SweepProgress> sweep_progress(Sqlite& database, const SweepId& sweep);
// Returns the progress of the sweep that `reference` names (see find_sweep). With no reference, returns that
// of every unfinished sweep and the newest 20 finished sweeps, oldest first.
std::vector<SweepProgress> progress_of(Sqlite& database, const std::optional<std::string>& reference);
// Finds a sweep by "last", a name (its newest sweep) or an id prefix. Throws an input error if several match.
std::optional<SweepId> find_sweep(Sqlite& database, const std::string& reference);
// Like find_sweep(), but throws no_such_sweep() if nothing matches.
SweepId require_sweep(Sqlite& database, const std::string& reference);
Error no_such_sweep(const Sqlite& database, const std::string& reference);

}  // namespace nightbench
