#pragma once

#include "base/names.h"

namespace nightbench {

// What a key may do.
enum class Role { agent, submit };
constexpr auto names_of(Role /*unused*/) { return spellings("agent", "submit"); }

}  // namespace nightbench
