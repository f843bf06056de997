#pragma once

// What each architecture's config.json says of its layers. The fallbacks are those of transformers' classes.

#include "engine/model/config.h"
#include "engine/model/config_keys.h"

namespace nightbench {

// Fills in all that depends on `config.architecture`, from the text model's keys.
void read_family(ConfigKeys& keys, ModelConfig& config);

}  // namespace nightbench
