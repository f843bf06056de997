#pragma once

#include "base/clock.h"
#include "base/text.h"
#include "machine/git.h"

namespace nightbench {

// A git repository that a test commits to.
class ScratchRepository {
 public:
  explicit ScratchRepository(const Path& folder) : folder_(folder), git_(folder, never_) {
    make_folders(folder);
    git_.run({"init", "--quiet", "--initial-branch=main"});
  }

  // Returns its hash.
  std::string commit(const std::map<std::string, std::string>& files, int days_ago = 0) const {
    for (const auto& [name, text] : files) write_file(folder_ / name, text);
    git_.run({"add", "--all"});
    const std::string who = fmt::format("test <> {:.0f} +0000", wall_now() - 86400.0 * days_ago);
    const auto parent = git_.try_run({"rev-parse", "--verify", "--quiet", "HEAD"});
    std::string hash =
        git_.run({"hash-object", "-w", "-t", "commit", "--stdin"},
                 fmt::format("tree {0}\n{1}author {2}\ncommitter {2}\n\nchange\n", git_.run({"write-tree"}),
                             parent ? "parent " + *parent + "\n" : "", who));
    git_.run({"update-ref", "HEAD", hash});
    return hash;
  }
  const Git& git() const { return git_; }

 private:
  Path folder_;
  Wakeup never_;
  Git git_;
};

}  // namespace nightbench
