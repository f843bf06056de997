#include "core/serving/server_address.h"

#include "base/text.h"

namespace nightbench {

std::optional<ServerAddress> ServerAddress::parse(std::string_view url) {
  url = trim(url);
  const size_t scheme = url.find("://");
  if (scheme == std::string_view::npos || !is_any_of(lowercase(url.substr(0, scheme)), "http", "https") ||
      url.find_first_of("?# ") != std::string_view::npos)
    return std::nullopt;
  std::string_view host = url.substr(scheme + 3, url.find('/', scheme + 3) - scheme - 3);
  const size_t host_end = scheme + 3 + host.size();
  host.remove_prefix(host.rfind('@') + 1);
  if (host.empty()) return std::nullopt;
  for (const std::string_view ending : {"/", "/completions", "/chat", "/v1"}) {
    if (url.substr(host_end).ends_with(ending)) url.remove_suffix(ending.size());
  }
  const size_t colon = host.find(':', host.starts_with('[') ? host.find(']') : 0);
  const std::string name = lowercase(host.substr(0, colon));
  const std::string_view port = colon != std::string_view::npos ? host.substr(colon)
                                : scheme == 5                   ? ":443"
                                                                : ":80";
  return ServerAddress{std::string(url), (name.starts_with("127.") || name == "[::1]" ? "localhost" : name) +
                                             std::string(port)};
}

}  // namespace nightbench
