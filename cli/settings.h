#pragma once

// Fills in options that the command line omits from the environment, and then from the config file. See
// docs/operations.md.

#include "cli/command.h"

namespace nightbench {

struct Settled {
  Arguments arguments;                         // the command line's, with the omitted options filled in
  std::map<std::string, std::string> origins;  // where each option that no flag gave came from
};

// Throws an input error for a mistake in the config file, or a required option that nothing gives.
Settled with_settings(const Command& command, const Arguments& flags);

// The config file's `db`.
std::optional<Path> configured_database();

}  // namespace nightbench
