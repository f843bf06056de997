#pragma once

// Imported results, and the files that they came in. core/result.h says what a record is.

#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "core/progress.h"
#include "core/result.h"
#include "storage/sqlite.h"

namespace nightbench {

struct SourceFile {
  std::string name;
  std::string format;
  LazyList<std::string> pieces;
};

// Atomically stores the new results and their file. Records are stored unchanged, except that a new import of
// a stored measurement supersedes the old one if `replace` is set, or if it only adds --set values or changes
// the unit, or if an earlier release read the same bytes otherwise. Throws an input error for a result that
// contradicts what is stored.
ImportCounts store_import(Sqlite& database, const SourceFile& source, const LazyList<StoredResult>& results,
                          bool replace);

// Does what store_import() does, in as many transactions as its caller likes. The database verifies after
// each.
class FileImport {
 public:
  // This, check() and resume() only read, so they may have another connection and thread than store().
  FileImport(Sqlite& database, SourceFile source, LazyList<StoredResult> results, bool replace);

  // Throws the input error that store() would. Returns what resume() needs.
  int64_t check(Sqlite& database) const;
  // Takes the place of an object that was checked, and may have stored a part.
  void resume(Sqlite& database, int64_t imports_before);

  // Stores further results for about that long, or all. Returns whether none is left. If it throws, it has
  // stored nothing, and must not be called again.
  bool store(Sqlite& database, std::optional<Seconds> duration);
  const ImportCounts& counts() const { return counts_; }
  size_t added_in_all() const { return counts_.added + added_before_; }  // until store() is done

 private:
  bool is_measurement(const Result& result) const { return result.origin && result.origin->sha256 == hash_; }
  void store_source(Sqlite& database);

  SourceFile source_;
  LazyList<StoredResult> results_;
  bool replace_;
  std::string hash_;
  size_t size_ = 0;
  bool has_purged_ = false;  // then the file is not kept, since it would bring back what was purged
  std::vector<Result> outdated_;
  size_t next_ = 0;
  int64_t import_row_ = 0;   // once the file is stored
  size_t added_before_ = 0;  // by the object that this one resumes
  ImportCounts counts_;
};

// Stores another database's record, unless this one has it or has purged it. A second import of one
// measurement is treated as store_import() would. Call it in a transaction.
void merge_record(Sqlite& database, const StoredResult& stored, ImportCounts& counts);
// Makes it the `last` sweep.
void note_arrival(Sqlite& database, const SweepId& sweep);

// Finds a sweep or import by a prefix of its id, or the newest by "last". Throws an input error if several
// match.
std::optional<SweepId> find_sweep_of_results(Sqlite& database, const std::string& reference);

}  // namespace nightbench
