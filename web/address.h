#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

namespace nightbench {

// The path and query of a URL, both decoded. A parameter that is empty counts as absent.
struct Address {
  std::string path = "/";
  std::map<std::string, std::string> query{};

  // An equals sign in a value needs no encoding, so that a filter can be typed as it is.
  static Address parse(std::string_view target);
  // Returns the percent-encoded URL, which always names a place on the same server.
  std::string text() const;

  std::optional<std::string> get(const std::string& name) const;
  // Throws an input error outside 1 to `most`.
  int64_t count(const std::string& name, int64_t fallback, int64_t most) const;
  Address with(const std::string& name, const std::string& value) const;

  bool operator==(const Address&) const = default;
};

}  // namespace nightbench
