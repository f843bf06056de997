#pragma once

#include "base/json.h"

namespace nightbench {

// Reads JSON as canonical_json writes most of it, several times faster than the library does: with no spaces,
// and no escapes but \", \\ and \n. For anything else it gives nothing, valid or not, and the library
// decides.
std::optional<Json> parse_compact_json(std::string_view text);

}  // namespace nightbench
