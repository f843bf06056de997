#pragma once

#include <optional>
#include <string>

#include "base/text.h"
#include "base/wakeup.h"
#include "storage/database.h"

namespace nightbench {

struct ServeOptions {
  std::string address;
  int port = 0;  // 0 picks any free port
  std::optional<std::string> token;
};

// Serves until `stop` is raised. `listening` gets the URL. Throws an input error if there is no token and the
// address is not loopback.
void serve_dashboard(const DatabasePath& database, const ServeOptions& options, const Wakeup& stop,
                     const Notice& listening);

}  // namespace nightbench
