#pragma once

#include <string>
#include <string_view>

namespace nightbench {

// Encodes text so that it is safe in any part of a URL.
std::string percent_encoded(std::string_view text);
// The result may hold any bytes, and need not be UTF-8. A % without two hex digits is kept as it is.
std::string percent_decoded(std::string_view text);

}  // namespace nightbench
