#include "base/units.h"
#include "cli/command.h"
#include "cli/terminal.h"

namespace nightbench {

Command invite_command() {
  return {"invite",
          "Print a token with which to join the running coordinator",
          {{"--role", "ROLE", "agent (the default), for join or agent --join; or submit, for login"},
           {"--uses", "N", "How many may join with it (default: 100 agents, or 1 login)"},
           {"--expires", "DURATION", "For how long they may (default: 24h)"}},
          [](const Arguments& arguments) {
            const Role role = arguments.parsed("--role", parse_name<Role>).value_or(Role::agent);
            const message::Invite request{arguments.count("--uses", role == Role::agent ? 100 : 1, 1'000'000),
                                          arguments.parsed("--expires", parse_duration).value_or(86400),
                                          role};
            print(arguments.client().invite(request) + "\n");
            return Exit::fine;
          }};
}

}  // namespace nightbench
