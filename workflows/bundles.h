#pragma once

// Writes a query's results and table into a bundle file, and verifies such bundles. See docs/audits.md.

#include <string>
#include <vector>

#include "base/files.h"
#include "base/lazy_list.h"
#include "core/result.h"
#include "storage/results.h"
#include "storage/sqlite.h"

namespace nightbench {

struct FrozenQuery {  // a bundle file's contents, ready to write
  LazyList<std::string> lines;
  std::string sha256;
  size_t results = 0;
  size_t rows = 0;
};

// Throws an input error if nothing matches, or more than a bundle may hold.
FrozenQuery freeze_query(Sqlite& database, const std::string& filter,
                         const std::vector<std::string>& metrics);

struct BundleCheck {
  std::string sha256;
  size_t results = 0;
  size_t rows = 0;
  std::vector<Checkpoint> checkpoints;
  std::vector<std::string> faults;
};

// Checks each part against the manifest, and recomputes the table from the samples. It needs no database.
BundleCheck check_bundle(const Path& file);

// Returns a temporary database that holds only these results.
Sqlite database_of(const LazyList<StoredResult>& results);

// Throws an input error if a result or its log holds a secret, as those of earlier releases may. Masking the
// secret would change the result's `record_sha256`.
void refuse_if_secret(const StoredResult& stored);
void refuse_if_retracted(const ResultRow& row);

}  // namespace nightbench
