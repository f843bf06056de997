#pragma once

// Who may read the dashboard. See docs/security.md.

#include <optional>
#include <string>

#include "web/site.h"

namespace nightbench {

// By its spelling alone, since a name that only resolves to loopback may be a stranger's.
bool is_loopback_name(const std::string& host);

// Throws an input error for one that is too short, or that a URL would have to encode.
std::string read_dashboard_token(const Path& file);

struct AccessRequest {
  Address address;
  std::string host;  // these three are the headers
  std::string authorization{};
  std::string cookie{};
};

// Nothing lets the request through. With no token, only one that was addressed to loopback passes.
std::optional<Reply> refuse_access(const AccessRequest& access, const std::optional<std::string>& token);

}  // namespace nightbench
