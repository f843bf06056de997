#pragma once

// Following a sweep to its end, for `nightbench run`, and the subcommands submit, retry and status.

#include <functional>

#include "cli/command.h"
#include "workflows/local_run.h"

namespace nightbench {

// Shows progress until the sweep has finished or `stop` is raised. `check` may throw to end the wait.
SweepProgress watch_sweep(Client& client, const SweepId& sweep, const Wakeup& stop,
                          const std::function<void()>& check = {});

// Runs a sweep on this machine or the fleet, and shows only its progress. The returned sweep is unfinished if
// the user stops it.
SweepProgress see_through(Client& client, SweepRequest request, bool on_fleet,
                          const LocalRun::Options& options);

// Runs a sweep on this machine, and prints its table.
Exit run_to_the_end(const Arguments& arguments, SweepRequest request, const LocalRun::Options& options);
// Waits for a sweep of the fleet, and prints its table on standard error.
Exit wait_for_sweep(const Arguments& arguments, Client& client, const SweepId& sweep);

}  // namespace nightbench
