#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/wakeup.h"
#include "core/result.h"

namespace nightbench {

// The git program, in one folder. Users' text must only follow --end-of-options or --, or go to standard
// input.
class Git {
 public:
  Git(Path folder, const Wakeup& cancel) : folder_(std::move(folder)), cancel_(cancel) {}

  // Its standard output, without the last line break. Throws an input error with what git said, if it fails.
  std::string run(const std::vector<std::string>& arguments, const std::string& input = "") const;
  void run_into(const Path& output, const std::vector<std::string>& arguments,
                const std::string& input) const;
  // Nothing if git fails.
  std::optional<std::string> try_run(const std::vector<std::string>& arguments) const;

 private:
  Path folder_;
  const Wakeup& cancel_;
};

// The checkout that a folder is in.
struct WorkingCopy {
  Path top;                           // empty if it is in none
  std::optional<std::string> commit;  // none before the first, or with no git
  std::set<Path> edited;              // tracked files
};
WorkingCopy working_copy_of(const Path& folder, const Wakeup& cancel);
Path top_of_checkout(const Path& folder);

// Its commit, which is dirty if a tracked file has changed, or one of `files`, which are relative to the
// folder, is there and neither tracked nor ignored.
Code working_commit(const Path& folder, const std::vector<std::string>& files, const Wakeup& cancel);

}  // namespace nightbench
