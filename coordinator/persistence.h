#pragma once

// Stores the scheduler's writes in the database, and restores its sweeps from there.

#include "coordinator/prepared_plan.h"
#include "coordinator/scheduling/active_sweep.h"
#include "storage/prepared_result.h"
#include "storage/sqlite.h"

namespace nightbench {

// Call it in a transaction.
void apply_write(Sqlite& database, const Write& change);
// What apply_write() does with an Outcome, once its result is prepared.
void store_outcome(Sqlite& database, const write::Outcome& outcome, const PreparedResult& prepared);

// Returns the sweep as of the last database commit. `start` is when the wait for its machines begins.
ActiveSweep restore_sweep(Sqlite& database, const SweepId& id, Seconds start, PreparedPlan& prepared);

// Stores a new job for each result that is asked for and has not been retried, and returns them.
std::vector<JobRecord> make_retries(Sqlite& database, const SweepId& sweep, const message::Retry& request);

// A job may be skipped or given up on while its unreachable agent finishes it. This stores such a late
// report, superseding the coordinator's result as a retry would. Returns false for any other report.
bool keep_late_result(Sqlite& database, const AgentId& agent, const message::Report& report);

// Whether the run in this report is already stored, on time or late.
bool has_report(Sqlite& database, const message::Report& report);

// Gives the sweep the quality references that earlier sweeps have made of its models.
void adopt_references(Sqlite& database, ActiveSweep& sweep);

}  // namespace nightbench
