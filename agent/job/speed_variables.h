#pragma once

#include <map>
#include <string>

#include <set>
#include "base/value.h"

namespace nightbench {

// The variables of this process that a job inherits, and that are known to change the speed of its engine or
// what its build makes. Those that name places, steer logging or hold secrets are left out.
std::map<std::string, std::string> speed_variables(const Params& params);

// Those of them that a compiler or a build system reads.
std::map<std::string, std::string> build_variables(const Params& params);

// Other inherited ones that are among the words of a command or its scripts, apart from what every shell has.
// A value that is no short number is given as a hash, since nothing says that it is no secret.
std::map<std::string, std::string> named_variables(const Params& params, const std::set<std::string>& words);

}  // namespace nightbench
