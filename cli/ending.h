#pragma once

// Prints how a sweep went, in the same way for every command that waits for one.

#include "cli/command.h"
#include "sweeps/plan.h"

namespace nightbench {

// Whether to leave out the sweep's table, which holds its results in memory at some tens of kilobytes each.
inline bool is_too_large_to_show(const SweepProgress& sweep) { return sweep.done() > 4000; }

Exit tell_outcome(const SweepProgress& sweep);  // prints "Sweep ID finished: 12 ok." or the like
// Prints a command for the user to paste, adding --db if that is needed to reach the same sweep.
void tell_command(const Arguments& arguments, const std::string& command, bool is_local);

// For a sweep with a goal or a gate, each of these three ends with its answer, and gives the exit code that
// follows from that in place of tell_outcome()'s.
struct SweepSummary {
  std::string text;  // its brief (analysis/brief.h), its table and the table's notes
  std::optional<Exit> exit{};
};
SweepSummary summary_of(Sqlite& database, const SweepId& sweep);
// Prints the summary for `nightbench run`, with the table on standard output, and suggests what to try next.
std::optional<Exit> report_run(const Arguments& arguments, const SweepProgress& sweep, const Plan& plan);
// Prints the summary on standard error, for a sweep in a local database or on a remote coordinator.
std::optional<Exit> report_watched(const Arguments& arguments, Client& client, const SweepProgress& sweep);

}  // namespace nightbench
