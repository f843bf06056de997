#pragma once

#include <optional>
#include <set>
#include <string>

#include "agent/job/checkout.h"
#include "machine/git.h"

namespace nightbench {

struct PackRequest {
  Path repository;
  std::set<std::string> commits;
  std::optional<std::string> url;       // where `repository` was cloned from
  bool build_gets_submodules = false;   // the sweep's `build` fetches them itself
  bool build_gets_large_files = false;  // the same for LFS files
};

// One git pack from which an agent can make what a clone of any of the commits would give: their history and
// tags, their submodules, and the contents of their LFS files. Of a long history it has only the commits.
class SourcePack {
 public:
  // Throws an input error for a submodule or an LFS file that is not here, unless the build gets those.
  explicit SourcePack(PackRequest request);

  // Returns a cache key that depends only on the pack's contents.
  std::string key() const;
  const std::string& manifest() const { return manifest_id_; }
  void write(const Path& file) const;

 private:
  void add_repository(const Path& folder, const std::set<std::string>& commits, bool is_top);
  void add_history(const Git& git, const std::string& commits);
  void add_large_files(const Git& git, const Path& own, const std::string& trees,
                       const std::set<std::string>& commits, bool is_top);
  void add_submodules(const Git& git, const Path& folder, const std::set<std::string>& commits);

  PackRequest request_;
  Wakeup never_;
  ScratchFolder scratch_;
  Git store_;  // borrows the objects of every repository, and has those that are in none
  std::string alternates_;
  std::string objects_;  // object ids, one per line
  PackManifest contents_;
  std::string manifest_id_;
};

}  // namespace nightbench
