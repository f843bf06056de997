#pragma once

#include <map>
#include <string>

#include "agent/git.h"
#include "agent/reached_files.h"

namespace nightbench {

// What a command ran that no commit accounts for. See docs/own-engine.md.
struct OwnPrograms {
  std::map<std::string, std::string> hashes;  // by path in the user's code, or by name outside it
  bool dirty = false;                         // of the working copy
};

// Ask once it has run, since a command may build its program first. What it wrote from `started_at` on, in
// seconds since 1970, counts only if that is a program. With no `copy`, all in the launch's root is accounted
// for, as a built commit and shipped files are.
OwnPrograms own_programs(const Launch& launch, const std::optional<WorkingCopy>& copy, double started_at,
                         const Path& cache_folder, const Wakeup& cancel);

}  // namespace nightbench
