#pragma once

// Between the scheduler and the database: its writes go in, and its sweeps come back out.

#include "coordinator/prepared_plan.h"
#include "coordinator/scheduling/active_sweep.h"
#include "storage/sqlite.h"

namespace nightbench {

// Call it in a transaction.
void apply_write(Sqlite& database, const Write& change);

// The sweep as it was at the last commit. `start` is when waiting for its machines begins.
ActiveSweep restore_sweep(Sqlite& database, const SweepId& id, Seconds start, PreparedPlan& prepared);

// Stores a new job for each result that is asked for and has not been retried, and returns them.
std::vector<JobRecord> make_retries(Sqlite& database, const SweepId& sweep, const message::Retry& request);

// A job may be skipped or given up on while its agent, out of reach, finishes it. That result then supersedes
// the coordinator's own, as a retry's would. False if the report is nothing of the kind.
bool keep_late_result(Sqlite& database, const AgentId& agent, const message::Report& report);

// Whether this very run has been stored, on time or late.
bool has_report(Sqlite& database, const message::Report& report);

}  // namespace nightbench
