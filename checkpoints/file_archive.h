#pragma once

// The files that a sweep ships, as one file: a line of JSON that lists them, and then their bytes.

#include <string>
#include <vector>

#include "base/files.h"

namespace nightbench {

inline constexpr size_t kMostShippedFiles = 10'000;
inline constexpr int64_t kMostShippedBytes = int64_t{4} << 30;

// Lists, sorted, the files that `entries` name under `root`. Folders are expanded, without .git and
// __pycache__. Throws an input error for an entry that is missing or outside `root`, or past the limits.
std::vector<std::string> list_shipped_files(const Path& root, const std::vector<std::string>& entries);

// The same files give the same bytes.
void write_file_archive(const Path& root, const std::vector<std::string>& files, const Path& archive);
// Unpacks into `folder` / `within`, replacing files of the same names. It never writes outside `folder`.
void unpack_file_archive(const Path& archive, const Path& folder, const Path& within = {});

}  // namespace nightbench
