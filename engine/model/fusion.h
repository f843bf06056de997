#pragma once

// Which neighbouring operations a back end may run as one. `ahead` is what follows the operation in question.

#include <span>

#include "engine/model/model.h"

namespace nightbench {

// Whether `gate` starts a gated MLP: the next two operations are the up projection, of the same type, and the
// activation.
bool is_gate(const Model& model, const Linear& gate, std::span<const Operation> ahead);

// Whether the next operation is the activation of all that `product` writes, in place and with this `factor`.
bool is_activated(const Linear& product, std::optional<BufferId> factor, std::span<const Operation> ahead);

// Whether the norm is a plain one whose output is read only by the next matrix product, or by the next gate
// and up projection.
bool feeds_one_product(const Model& model, const Normalize& norm, std::span<const Operation> ahead);

}  // namespace nightbench
