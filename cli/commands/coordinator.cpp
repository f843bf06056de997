#include "base/units.h"
#include "cli/command.h"
#include "cli/terminal.h"
#include "workflows/fleet.h"

namespace nightbench {

Command coordinator_command() {
  return {"coordinator",
          "Serve a database to a fleet of agents",
          {{"--listen", "tcp://HOST:PORT",
            "Where to listen; 0.0.0.0 is every interface, and port 0 any free one", Option::Count::required},
           {"--advertise", "HOST:PORT", "The address that agents should dial, if it is another"},
           {"--lease", "DURATION",
            "How long an agent may be silent before its job goes to another (default: 30s)"},
           kCacheLimitOption,
           kOnFinishOption,
           kWebhookOption},
          [](const Arguments& arguments) {
            const Seconds lease = arguments.parsed("--lease", parse_duration).value_or(kDefaultLease);
            if (lease < 2 || lease > 3600) throw input_error("--lease must be from 2s to 1h");
            const FleetOptions options{arguments.required("--listen"), arguments.text("--advertise"), lease,
                                       arguments.cache_limit(), arguments.hooks()};
            serve_fleet(arguments.database(), options, stop_on_signals(), log_line);
            return Exit::fine;
          },
          Reach::here,
          true};
}

}  // namespace nightbench
