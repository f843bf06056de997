#pragma once

// Installs this machine's agent as a system service. See docs/operations.md.

#include "base/text.h"
#include "protocol/keys.h"

namespace nightbench {

// Enrols the service's key, and starts the service now and at each boot: under systemd as the user
// nightbench-agent, which needs root, and under launchd as this user. If no service can be installed, throws
// before the invitation is used.
void join_as_service(const Invitation& invitation, const Notice& notice);

}  // namespace nightbench
