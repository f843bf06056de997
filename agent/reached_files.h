#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/files.h"
#include "core/wakeup.h"

namespace nightbench {

// Which files a command runs, as far as reading it shows.

struct Launch {
  std::vector<std::string> arguments;
  std::optional<std::string> entry;  // module:function
  Path folder;
  std::map<std::string, std::string> environment;  // beyond this process's own
  Path root;                                       // of the user's own code, whose scripts are followed
};

struct ReachedFiles {
  // Its program, the scripts and programs that it names, those that they name or import, and the shared
  // libraries of any that are not the system's. A shell, or a launcher such as taskset, is none.
  std::set<Path> programs;
  std::set<Path> settings;  // arguments that are files in a format for settings
};
// Each path is canonical.
ReachedFiles files_reached(const Launch& launch, const Wakeup& cancel);

bool is_source_file(const Path& file);
bool is_within(const Path& file, const Path& folder);

}  // namespace nightbench
