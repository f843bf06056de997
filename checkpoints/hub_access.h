#pragma once

#include <optional>
#include <string>

#include "base/text.h"
#include "base/wakeup.h"
#include "checkpoints/http.h"

namespace nightbench {

// Makes requests of the hub.
struct HubAccess {
  std::optional<std::string> token;
  Notice notice;
  const Wakeup* cancel = nullptr;  // ends a wait

  // Adds the token. While the hub answers 429, this waits as long as it is told and asks again, for up to 15
  // minutes in all. Past that, or once `cancel` is raised, it throws an environment error.
  HttpResponse exchange(HttpRequest request) const;
};

}  // namespace nightbench
