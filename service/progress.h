#pragma once

// How far sweeps have come, in the same words for the terminal and the dashboard.

#include "core/progress.h"
#include "formats/table.h"
#include "storage/database.h"

namespace nightbench {

// Corrects what the database says of an unfinished sweep, if nothing is serving it or its disk is full.
void check_serving(const DatabasePath& path, Sqlite& database, SweepProgress& sweep);

// "12/40 jobs, about 3m 20s left".
std::string progress_text(const SweepProgress& sweep);
// What is to come, or what to do about it.
std::string status_remark(const SweepProgress& sweep);
Table status_table(const std::vector<SweepProgress>& sweeps, TableFormat format);

}  // namespace nightbench
