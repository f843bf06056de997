#pragma once

#include "core/tidying.h"
#include "storage/sqlite.h"

namespace nightbench {

// Beside the results themselves, a purge erases whatever else tells of them.
struct PurgeExtent {
  std::set<SweepId> sweeps;       // that ran here: their files, jobs and scorings
  std::set<std::string> sources;  // the hashes of imported files
};

// Whether an imported file, as one of our own does, has the id of any of these.
bool names_any_result(std::string_view file, const std::set<ResultId>& results);

// Adds the results that these have replaced, which would otherwise count again.
std::vector<ResultId> with_those_superseded(Sqlite& database, std::set<ResultId> results);

// Throws an input error if one of the sweeps is unfinished.
PurgeExtent extent_of_purge(Sqlite& database, const std::vector<ResultId>& results);

// Deletes them, and keeps their ids and hashes in the chain. Then it rewrites the file, so that no free page
// holds them; with no results it does only that. It needs the writer, outside any transaction.
void purge_results(Sqlite& database, const std::vector<ResultId>& results, const std::string& why);

}  // namespace nightbench
