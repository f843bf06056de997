#pragma once

#include "base/names.h"

namespace nightbench {

// What a key may do.
NIGHTBENCH_ENUM(Role, agent, submit)

}  // namespace nightbench
