#pragma once

#include "base/json.h"

namespace nightbench {

// Reads JSON with simdjson, which takes a third of the time that nlohmann/json does. It gives nothing for
// text that simdjson refuses, since simdjson cannot say where the mistake is.
std::optional<Json> parse_json_quickly(std::string_view text);

}  // namespace nightbench
