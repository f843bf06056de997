#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace nightbench {

// A server's URL, as its user may give it: with or without /v1, or with a whole route after that.
struct ServerAddress {
  // Nothing unless it is an http or https URL with a host, and with no query.
  static std::optional<ServerAddress> parse(std::string_view url);

  std::string root;  // what /v1/completions is added to
  std::string host;  // with its port, in lower case; any loopback address is "localhost"

  bool is_loopback() const { return host.starts_with("localhost:"); }
};

}  // namespace nightbench
