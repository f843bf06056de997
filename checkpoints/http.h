#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "base/ranges.h"

namespace nightbench {

struct HttpResponse {
  int64_t status = 0;
  std::map<std::string, std::string> headers;  // of the last response, by lowercase name
  std::optional<std::string> failure;          // why the exchange did not reach its end
  int64_t retry_after = 0;                     // in seconds, from Retry-After

  // Empty when it is missing.
  std::string header(const std::string& name) const { return lookup(headers, name).value_or(""); }
};

struct HttpRequest {
  std::string url;
  std::optional<std::string> bearer_token;  // never sent on to another host
  int64_t offset = 0;                       // asks for the bytes from here on
  // Is called with each piece of the body of a 200 or 206 response. If set, the request is a GET that follows
  // redirects; if not, a HEAD that does not. Its exceptions reach the caller of http_exchange.
  std::function<void(int64_t status, std::string_view bytes)> receive{};
  std::optional<std::string> json_body{};  // makes it a POST
};

HttpResponse http_exchange(const HttpRequest& request);

}  // namespace nightbench
