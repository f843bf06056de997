#pragma once

// Which neighbouring operations a back end may run as one. `ahead` is what follows the operation in question.

#include <span>

#include "engine/model/model.h"

namespace nightbench {

// Whether `gate` starts a gated MLP: the next two operations are the up projection and the activation.
bool is_gate(const Linear& gate, std::span<const Operation> ahead);

// Whether the norm's output is read only by the next matrix product, or by the next gate and up projection.
bool feeds_one_product(const Normalize& norm, std::span<const Operation> ahead);

}  // namespace nightbench
