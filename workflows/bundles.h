#pragma once

// Freezing a query, and checking what was frozen. See docs/audits.md.

#include <string>
#include <vector>

#include "base/files.h"
#include "core/result.h"
#include "storage/sqlite.h"

namespace nightbench {

struct FrozenQuery {
  std::string bytes;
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

// Holds each part against the manifest, and works the table out again from the samples. It needs no database.
BundleCheck check_bundle(const Path& file);

// A database in memory that holds just these.
Sqlite database_of(const std::vector<StoredResult>& results);

// Throws an input error for a record or a log, from before secrets were masked, that has one. Its hash would
// not survive a mask.
void refuse_if_secret(const StoredResult& stored);

}  // namespace nightbench
