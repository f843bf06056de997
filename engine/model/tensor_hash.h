#pragma once

#include <optional>
#include <string>

#include "base/files.h"
#include "core/job.h"

namespace nightbench {

// A hash of the tensors' names, types, shapes and bytes, which metadata, order and sharding do not change.
// See docs/results.md#provenance. `path` is the checkpoint's folder or first file. Returns nothing unless the
// weights are safetensors or GGUF that can be read. The answer is kept in `cache`, by the hash of the files.
std::optional<std::string> tensors_sha256(const Path& path, const Checkpoint& checkpoint, const Path& cache);

}  // namespace nightbench
