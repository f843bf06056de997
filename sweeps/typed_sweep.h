#pragma once

// A sweep that is typed in place of a file: `MODEL... [KEY=VALUE]...`. See docs/sweeps.md#in-one-line.

#include <string>
#include <vector>

#include "base/files.h"

namespace nightbench {

// Whether a command's first word starts such a sweep, and is no sweep file.
bool starts_typed_sweep(const std::string& word);

// Turns `batch=1,2` into `batch=[1, 2]`, as --set takes it. Throws an input error if it is no KEY=VALUE.
std::string with_commas_as_list(const std::string& assignment);

// Returns the sweep's YAML, as a file in `folder` would have it. Throws an input error for a malformed word.
std::string typed_sweep_text(const std::vector<std::string>& words, const Path& folder);

}  // namespace nightbench
