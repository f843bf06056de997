#pragma once

// A model's config from a GGUF's header. What a header leaves out is taken as llama.cpp takes it.

#include "engine/model/config.h"
#include "engine/model/gguf.h"

namespace nightbench {

// Each throws as parse_config() does.
ModelConfig gguf_config(const GgufFile& gguf);
ModelConfig read_gguf_config(const Path& file);

}  // namespace nightbench
