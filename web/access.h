#pragma once

// Who may read the dashboard. See docs/security.md.

#include <optional>
#include <string>

#include "web/site.h"

namespace nightbench {

// Judges by spelling alone, with no DNS lookup: a name that resolves to loopback may belong to a stranger.
bool is_loopback_name(const std::string& host);

// Throws an input error for a token that is too short, or that a URL would have to encode.
std::string read_dashboard_token(const Path& file);

struct AccessRequest {
  Address address;
  std::string host;  // this and the next two members are the HTTP headers
  std::string authorization{};
  std::string cookie{};
};

// Returns the reply that refuses or redirects the request, or nothing if it may go on. With no `token`, only
// a request whose Host is loopback may.
std::optional<Reply> refuse_access(const AccessRequest& access, const std::optional<std::string>& token);

}  // namespace nightbench
