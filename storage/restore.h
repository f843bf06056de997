#pragma once

#include <optional>

#include "storage/database.h"

namespace nightbench {

struct Restoration {
  size_t results = 0;
  std::optional<Path> replaced;  // where the previous database was moved to
};

// Replaces the database with a copy of `backup`. The old one is kept under another name, and its keys and
// revocations still apply. Throws, changing nothing, if the backup is damaged or the database has a writer.
Restoration restore_database(const DatabasePath& path, const Path& backup);

}  // namespace nightbench
