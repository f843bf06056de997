#pragma once

#include <optional>

#include "storage/database.h"

namespace nightbench {

struct Restoration {
  size_t results = 0;
  std::optional<Path> replaced;  // where the database that was there is now
};

// Makes a copy of `backup` the database. The one that it replaces is kept under another name, and its keys
// and revocations still hold. Throws, having changed nothing, if the backup is damaged or the database is
// being written.
Restoration restore_database(const DatabasePath& path, const Path& backup);

}  // namespace nightbench
