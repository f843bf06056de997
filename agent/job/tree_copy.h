#pragma once

#include "base/files.h"

namespace nightbench {

// Makes `copy` what `original` is, with the same modes and times. It writes only what differs in kind, size,
// mode or time, and removes what the original lacks. No link is followed. Returns whether it had to write any
// file.
bool mirror_tree(const Path& original, const Path& copy);

// Removes a tree, even if a program has made its folders read-only.
void remove_tree(const Path& tree);

}  // namespace nightbench
