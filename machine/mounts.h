#pragma once

#include <optional>
#include <string>

#include "base/folders.h"

namespace nightbench {

// The name of the file system that holds `path`, such as "nfs4", if it is reached over a network.
std::optional<std::string> network_file_system(const Path& path, const Path& root = system_root());

}  // namespace nightbench
