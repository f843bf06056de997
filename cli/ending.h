#pragma once

// Saying how a sweep went, in the same way whoever has followed it.

#include "cli/command.h"
#include "sweeps/plan.h"

namespace nightbench {

// A table holds its results in memory, at some tens of kilobytes each.
inline bool is_too_large_to_show(const SweepProgress& sweep) { return sweep.done() > 4000; }

Exit tell_outcome(const SweepProgress& sweep);
// For the user to paste, with a --db wherever that is needed to reach the same sweep.
void tell_command(const Arguments& arguments, const std::string& command, bool is_local);

// The answer, the table and its notes, as one text.
std::string summary_text(Sqlite& database, const SweepId& sweep);
// The same for `run`, whose table goes to standard output; and what to try next.
void report_run(const Arguments& arguments, const SweepProgress& sweep, const Plan& plan);
// All on standard error, for a sweep here or on the coordinator of a login.
void report_watched(const Arguments& arguments, Client& client, const SweepProgress& sweep);

}  // namespace nightbench
