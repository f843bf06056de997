#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/files.h"
#include "base/wakeup.h"
#include "core/job.h"

namespace nightbench {

// What a clone needs besides git's objects. It is stored as a JSON blob in the source pack.
struct PackManifest {
  std::map<std::string, std::string> tags;         // object id, by the tag's full name
  std::vector<std::string> shallow;                // commits whose parents the pack lacks
  std::map<std::string, std::string> large_files;  // content's blob id, by LFS pointer's blob id
  std::vector<std::string> submodules;             // the submodules' commits
  NIGHTBENCH_FIELDS(tags, shallow, large_files, submodules)
};

// Makes the empty folder a repository at the source's commit, as git clone --recurse-submodules would.
void check_out(const Path& pack, const JobSource& source, const Path& folder, const Wakeup& cancel);

}  // namespace nightbench
