#pragma once

#include <map>
#include <string>

#include "agent/job/reached_files.h"
#include "machine/git.h"

namespace nightbench {

// What a command ran or read that no commit accounts for. See docs/own-engine.md.
struct OwnPrograms {
  std::map<std::string, std::string> hashes;  // by path in the user's code, or by name outside it
  std::set<std::string> words;                // see ReachedFiles
  bool dirty = false;                         // of the working copy
};

// In seconds since 1970, by this machine's clock.
struct StartTimes {
  double sweep = 0;
  double job = 0;
};

// Ask once it has run, since a command may build its program first. A file that has been written since the
// sweep started is an output, unless it is a program. With no `copy`, all in the launch's root is accounted
// for, as a built commit and shipped files are.
OwnPrograms own_programs(const Launch& launch, const std::optional<WorkingCopy>& copy, StartTimes times,
                         const Path& cache_folder, const Wakeup& cancel);

}  // namespace nightbench
