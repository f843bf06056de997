#pragma once

// The configs behind `random:PRESET`. Their text is hashed into series ids (core/ids.h), so never change it.

#include <map>
#include <string>

#include "engine/model/config.h"

namespace nightbench {

// Maps each preset's name to the text of its config.json.
const std::map<std::string, std::string>& presets();

// The config of a small model with all its architecture's features, and sizes that fit no SIMD width evenly.
// For refinement, see docs/engines.md#adaptive-compute.
std::string check_config(Architecture architecture, bool with_refinement = false);

// The config of a small model whose matrices are stored in these types, each in turn.
std::string block_check_config(const std::vector<WeightType>& types, bool with_refinement = false);

}  // namespace nightbench
