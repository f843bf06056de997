#pragma once

#include <functional>
#include <string_view>

#include "engine/model/model.h"

namespace nightbench {

// Hands `write` a safetensors file of seeded weights, piece by piece. A config gives the same bytes on
// every platform and in every release: results are tied to their hash.
void write_random_weights(const Model& model, const std::function<void(std::string_view)>& write);

// The size of the file that write_random_weights() makes, apart from its header.
double random_weights_bytes(const Model& model);

}  // namespace nightbench
