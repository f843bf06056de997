#pragma once

#include "core/progress.h"
#include "storage/database.h"

namespace nightbench {

// Marks an unfinished sweep as interrupted if nothing is serving it, or as waiting if the disk is full. The
// database cannot record either state.
void check_serving(const DatabasePath& path, Sqlite& database, SweepProgress& sweep);

}  // namespace nightbench
