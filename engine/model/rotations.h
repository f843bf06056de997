#pragma once

// RoPE's frequencies from a config.json, with each kind of scaling.

#include "engine/model/config.h"
#include "engine/model/config_keys.h"

namespace nightbench {

// The rotation of the model's layers that have a window, or of those that have none.
Rotation read_rotation(ConfigKeys& keys, Architecture architecture, size_t head_size, bool has_window);

}  // namespace nightbench
