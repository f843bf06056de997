#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/files.h"
#include "base/wakeup.h"

namespace nightbench {

// Finds which files a command runs, by reading its arguments and scripts without running it.

struct Launch {
  std::vector<std::string> arguments;
  std::optional<std::string> entry;  // module:function
  Path folder;
  std::map<std::string, std::string> environment;  // beyond this process's own
  Path root;                                       // where the user's code is; scripts under it are read
  Path model{};                                    // has a hash already, so is not hashed again
};

struct ReachedFiles {
  // The command's program, the scripts and programs that it names or imports, directly or not, and their
  // non-system shared libraries. Shells, and launchers such as taskset, are left out.
  std::set<Path> programs;
  std::set<Path> data;          // other files that they name, which may be inputs or outputs
  std::set<std::string> words;  // of the command and its scripts, such as the names of variables
};
// Each path is canonical.
ReachedFiles files_reached(const Launch& launch, const Wakeup& cancel);

bool is_source_file(const Path& file);
// Returns the name of the installed Python package that the file belongs to, or an empty string.
std::string installed_name(const Path& file);
bool is_within(const Path& file, const Path& folder);

}  // namespace nightbench
