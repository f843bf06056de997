#pragma once

#include <string>
#include <vector>

namespace nightbench {

// Returns the path of the GGUF, or of its first part, that `wanted` means among a repository's `files`. That
// is a path, or a quantization in either case. Throws an input error that lists the choices unless just one
// fits. `are_all` is false for a cache, which may lack the file that would fit best.
std::string choose_gguf(const std::vector<std::string>& files, const std::string& wanted, bool are_all);

}  // namespace nightbench
