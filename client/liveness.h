#pragma once

#include "core/progress.h"
#include "storage/database.h"

namespace nightbench {

// Corrects what the database says of an unfinished sweep, if nothing is serving it or its disk is full.
void check_serving(const DatabasePath& path, Sqlite& database, SweepProgress& sweep);

}  // namespace nightbench
