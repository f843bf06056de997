#pragma once

#include <string>
#include <string_view>

namespace nightbench {

// For any part of a URL.
std::string percent_encoded(std::string_view text);
// The bytes may be anything. A % that starts no code stays.
std::string percent_decoded(std::string_view text);

}  // namespace nightbench
