#pragma once

// Imported results, and the files that they came in. core/result.h says what a record is.

#include <optional>
#include <string>
#include <vector>

#include "core/progress.h"
#include "core/result.h"
#include "storage/sqlite.h"

namespace nightbench {

struct SourceFile {
  std::string name;
  std::string format;
  std::string_view bytes;
};

// Atomically stores the new results and their file. Records are stored unchanged, except that a new import of
// a stored measurement supersedes the old one if `replace` is set, or if it only adds --set values or changes
// the unit, or if an earlier release read the same bytes otherwise. Throws an input error for a result that
// contradicts what is stored.
ImportCounts store_import(Sqlite& database, const SourceFile& source,
                          const std::vector<StoredResult>& results, bool replace);

// Stores another database's record, unless this one has it or has purged it. A second import of one
// measurement is treated as store_import() would. Call it in a transaction.
void merge_record(Sqlite& database, const StoredResult& stored, ImportCounts& counts);
// Makes it the `last` sweep.
void note_arrival(Sqlite& database, const SweepId& sweep);

// Finds a sweep or import by a prefix of its id, or the newest by "last". Throws an input error if several
// match.
std::optional<SweepId> find_sweep_of_results(Sqlite& database, const std::string& reference);

}  // namespace nightbench
