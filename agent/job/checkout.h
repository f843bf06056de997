#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/files.h"
#include "base/wakeup.h"
#include "core/job.h"

namespace nightbench {

// A blob of a source pack, as JSON: what a clone has beyond git's objects.
struct PackManifest {
  std::map<std::string, std::string> tags;  // each one's object, by its full name
  std::vector<std::string> shallow;         // commits whose parents the pack lacks
  std::map<std::string, std::string>
      large_files;                      // the blob that each LFS pointer stands for, by the pointer's
  std::vector<std::string> submodules;  // their commits

  static void fields(auto& self, auto&& field) {
    field("tags", self.tags);
    field("shallow", self.shallow);
    field("large_files", self.large_files);
    field("submodules", self.submodules);
  }
};

// Makes the empty folder a repository at the source's commit, as git clone --recurse-submodules would.
void check_out(const Path& pack, const JobSource& source, const Path& folder, const Wakeup& cancel);

}  // namespace nightbench
