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
  return ServerAddress{std::string(url), lowercase(host)};
}

bool ServerAddress::is_loopback() const {
  return host.starts_with("127.") || host.starts_with("[::1]") || split(host, ':').front() == "localhost";
}

}  // namespace nightbench
