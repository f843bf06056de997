#pragma once

#include <string>

#include "base/files.h"
#include "core/result.h"

namespace nightbench {

// Records the architecture, the parameter count and the type that a GGUF's headers give. `file` is its first
// part. If they cannot be read, this records nothing, and leaves it to the tool to run the file or refuse it.
void describe_gguf(const Path& file, Result& result);

}  // namespace nightbench
