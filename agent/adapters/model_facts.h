#pragma once

#include <string>

#include "base/files.h"
#include "core/result.h"

namespace nightbench {

// Records the architecture, the parameter count and the type that a GGUF's headers give. `file` is its first
// part. If they cannot be read, this records nothing, and leaves it to the tool to run the file or refuse it.
void describe_gguf(const Path& file, Result& result);

// Whether the model, a folder or a GGUF, holds weights that were quantized before it was published.
bool comes_quantized(const Path& model);
// The token that the model's texts start with, if its files name one.
std::optional<int32_t> first_token_of(const Path& model);

}  // namespace nightbench
