#include "cli/command.h"
#include "cli/terminal.h"
#include "workflows/agent_service.h"

namespace nightbench {

Command join_command() {
  return {"join",
          "Add this machine to a fleet, with its agent as a service",
          {{"TOKEN", "", "From invite; - reads standard input (default: NIGHTBENCH_TOKEN)"}},
          [](const Arguments& arguments) {
            const auto token = arguments.token("TOKEN");
            if (!token)
              throw input_error(
                  "join needs a token; get one on the coordinator's machine with nightbench invite");
            const Invitation invitation = Invitation::from_token(*token);
            join_as_service(invitation, tell_wrapped);
            tell(fmt::format("This machine is now an agent of {}.", invitation.coordinator.address));
            return Exit::fine;
          }};
}

}  // namespace nightbench
