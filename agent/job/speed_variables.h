#pragma once

#include <map>
#include <string>

#include <set>
#include "base/value.h"

namespace nightbench {

// Returns the environment variables that a job inherits and that are known to change its engine's speed or
// its build's output. Variables that hold paths, logging settings or secrets are left out.
std::map<std::string, std::string> speed_variables(const Params& params);

// Returns the subset of speed_variables() that a compiler or a build system reads.
std::map<std::string, std::string> build_variables(const Params& params);

// Returns other inherited variables that a command or its scripts mention in `words`, except those that every
// shell has. A value is hashed unless it is a short number, since it might be a secret.
std::map<std::string, std::string> named_variables(const Params& params, const std::set<std::string>& words);

}  // namespace nightbench
