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
  bool dirty = false;                         // whether the working copy has uncommitted changes to code
};

// In seconds since 1970, by this machine's clock.
struct StartTimes {
  double sweep = 0;
  double job = 0;
};

// Hashes the files that a command used. Call it after the command has run, which may build its program first.
// A file written since the sweep started counts as an output, unless it is a program. With no `copy`, files
// under the launch's root are skipped, since a built commit or the shipped files' hash covers them.
OwnPrograms own_programs(const Launch& launch, const std::optional<WorkingCopy>& copy, StartTimes times,
                         const Path& cache_folder, const Wakeup& cancel);

}  // namespace nightbench
