#pragma once

// Making this machine an agent for good. See docs/operations.md.

#include "base/text.h"
#include "protocol/keys.h"

namespace nightbench {

// Enrols the key of the agent's service, and starts that now and at each boot: under systemd as the user
// nightbench-agent, which takes root, and under launchd as this user. Throws before it uses the invitation if
// there can be no service.
void join_as_service(const Invitation& invitation, const Notice& notice);

}  // namespace nightbench
