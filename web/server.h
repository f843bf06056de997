#pragma once

#include <optional>
#include <string>

#include "base/text.h"
#include "base/wakeup.h"
#include "storage/database.h"

namespace nightbench {

struct ServeOptions {
  std::string address;
  int port = 0;  // 0 is any free one
  std::optional<std::string> token;
};

// Until `stop` is raised. `listening` gets the URL. Throws an input error for an address other than loopback
// with no token.
void serve_dashboard(const DatabasePath& database, const ServeOptions& options, const Wakeup& stop,
                     const Notice& listening);

}  // namespace nightbench
