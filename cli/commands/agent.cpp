#include "agent/state_folder.h"
#include "base/folders.h"
#include "base/units.h"
#include "cli/command.h"
#include "cli/terminal.h"
#include "workflows/fleet.h"

namespace nightbench {
namespace {

Exit be_agent(const Arguments& arguments) {
  FleetAgentOptions options;
  options.token = arguments.token("--join");
  options.state_folder = arguments.has("--state-dir") ? Path(arguments.required("--state-dir"))
                                                      : StateFolder::usual_in(data_folder());
  options.models = {arguments.has("--cache-dir")
                        ? std::filesystem::absolute(arguments.required("--cache-dir"))
                        : cache_folder(),
                    arguments.cache_limit()};
  options.name = arguments.text("--name");
  if (options.name && (options.name->empty() || options.name->size() > 200))
    throw input_error("--name takes 1 to 200 bytes");
  for (const std::string& tag : arguments.names("--tag")) options.tags.insert(tag);
  options.slots = arguments.count("--slots", 1, kMostSlotsADevice);
  options.allow_commands = arguments.has("--allow-commands");
  options.secrets = arguments.secret_names();
  options.tools = arguments.tools();
  options.price = arguments.price();
  options.under_slurm = arguments.has("--slurm");
  options.time_limit = arguments.parsed("--time-limit", parse_duration);
  const Seconds idle_for = arguments.parsed("--idle-for", parse_duration).value_or(60);
  if (arguments.has("--exit-when-idle")) options.idle_for = idle_for;
  serve_as_agent(options, log_line);
  return Exit::fine;
}

}  // namespace

Command agent_command() {
  return {"agent",
          "Run a coordinator's jobs on this machine",
          {{"--join", "TOKEN",
            "From invite, the first time only; - reads standard input (default: NIGHTBENCH_TOKEN)"},
           {"--state-dir", "DIR", "For its key and undelivered results; each agent needs its own"},
           kCacheDirOption,
           kCacheLimitOption,
           {"--name", "NAME", "The machine's name in results (default: its host name); not under Slurm"},
           kTagOption,
           kSlotsOption,
           kPythonOption,
           kLlamaBenchOption,
           kPriceOption,
           kAllowCommandsOption,
           kSecretOption,
           {"--exit-when-idle", "", "Exit once it has had no job for --idle-for"},
           kIdleForOption,
           {"--time-limit", "DURATION", "Exit within this time, and take no job that would outlast it"},
           {"--slurm", "", "It is inside a Slurm job, as nightbench slurm starts it"}},
          be_agent,
          Reach::here,
          true};
}

}  // namespace nightbench
