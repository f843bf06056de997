#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "base/files.h"
#include "base/wakeup.h"

namespace nightbench {

// Which files a command runs, as far as reading it shows.

struct Launch {
  std::vector<std::string> arguments;
  std::optional<std::string> entry;  // module:function
  Path folder;
  std::map<std::string, std::string> environment;  // beyond this process's own
  Path root;                                       // of the user's own code, whose scripts are followed
  Path model{};                                    // which has a hash already
};

struct ReachedFiles {
  // Its program, the scripts and programs that it names, those that they name or import, and the shared
  // libraries of any that are not the system's. A shell, or a launcher such as taskset, is none.
  std::set<Path> programs;
  std::set<Path> data;          // other files that they name, which may be inputs or outputs
  std::set<std::string> words;  // of the command and its scripts, such as the names of variables
};
// Each path is canonical.
ReachedFiles files_reached(const Launch& launch, const Wakeup& cancel);

bool is_source_file(const Path& file);
// Of the Python package that the file belongs to; empty unless it is installed.
std::string installed_name(const Path& file);
bool is_within(const Path& file, const Path& folder);

}  // namespace nightbench
