#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/wakeup.h"
#include "core/result.h"

namespace nightbench {

// Runs git in one folder. So that text from users is never taken for an option, pass it only after
// --end-of-options or --, or on standard input.
class Git {
 public:
  Git(Path folder, const Wakeup& cancel) : folder_(std::move(folder)), cancel_(cancel) {}

  // Returns standard output without the last line break. Throws git's message as an input error on failure.
  std::string run(const std::vector<std::string>& arguments, const std::string& input = "") const;
  void run_into(const Path& output, const std::vector<std::string>& arguments,
                const std::string& input) const;
  // Like run(), but returns nothing if git fails.
  std::optional<std::string> try_run(const std::vector<std::string>& arguments) const;

 private:
  Path folder_;
  const Wakeup& cancel_;
};

// The checkout that a folder is in.
struct WorkingCopy {
  Path top;                           // empty if the folder is in no checkout
  std::optional<std::string> commit;  // none before the first commit, or if git is missing
  std::set<Path> edited;              // tracked files that have changed
};
WorkingCopy working_copy_of(const Path& folder, const Wakeup& cancel);
Path top_of_checkout(const Path& folder);

// Returns the commit of the folder's checkout. It is dirty if a tracked file has changed, or if one of
// `files` (relative to the folder) exists but is neither tracked nor ignored.
Code working_commit(const Path& folder, const std::vector<std::string>& files, const Wakeup& cancel);

}  // namespace nightbench
