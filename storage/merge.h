#pragma once

// Merging one database into another: its results, imported files, tags, notes and retractions.

#include <functional>

#include "core/progress.h"
#include "core/tidying.h"
#include "storage/sqlite.h"

namespace nightbench {

// Whether the file starts as SQLite's do.
bool is_database_file(const Path& file);

// Visits one snapshot, in the order in which to merge it. Throws an input error unless it verifies.
void for_each_part(Sqlite& other, const std::function<void(MergePart&&)>& visit);

// All of the part or none. What was purged here stays out. Throws an input error for a result that
// contradicts what is stored.
void merge_part(Sqlite& database, const MergePart& part, ImportCounts& counts);

}  // namespace nightbench
