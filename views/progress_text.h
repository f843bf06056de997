#pragma once

// How far sweeps have come, in the same words for the terminal and the dashboard.

#include "core/progress.h"
#include "formats/table.h"

namespace nightbench {

// "12/40 jobs, about 3m 20s left".
std::string progress_text(const SweepProgress& sweep);
// Returns the sweep's time left and what it waits for, or how to resume it if it was interrupted.
std::string status_remark(const SweepProgress& sweep);
Table status_table(const std::vector<SweepProgress>& sweeps, TableFormat format);

}  // namespace nightbench
