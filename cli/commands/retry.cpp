#include "cli/commands/watch.h"
#include "cli/terminal.h"
#include "storage/sweeps.h"

namespace nightbench {
namespace {

template <Named Enum>
std::set<Enum> named_in(const Arguments& arguments, const std::string& option) {
  std::set<Enum> values;
  for (const std::string& name : arguments.names(option))
    values.insert(with_context(option, [&] { return parse_name<Enum>(name); }));
  return values;
}

Secrets secrets_for(const Arguments& arguments, const Client& client, const std::string& sweep) {
  std::optional<Path> file = arguments.text("--sweep-file");
  if (file) return secrets_written_in(*file, arguments.all("--set"));
  if (arguments.has("--set")) throw input_error("--set needs --sweep-file");
  if (!client.database()) return {};
  Sqlite database = open_reader(*client.database());
  return secrets_still_in_file(load_submission(database, require_sweep(database, sweep)).value());
}

Exit retry_results(const Arguments& arguments) {
  message::Retry request{arguments.text("SWEEP").value_or("last"), named_in<Status>(arguments, "--status"),
                         named_in<Flag>(arguments, "--flag")};
  if (request.statuses.empty() && request.flags.empty()) {
    for (const std::string& name : all_names<Status>()) request.statuses.insert(parse_name<Status>(name));
    request.statuses.erase(Status::ok);
  }
  const LocalRun::Options options{.cache_limit = arguments.cache_limit(), .tools = arguments.tools()};
  Client client = arguments.client();
  request.secrets = secrets_for(arguments, client, request.sweep);
  const message::Done done = client.change(request);
  const SweepProgress sweep = client.progress(done.sweep.text).at(0);
  tell(done.count == 0
           ? fmt::format("No result of sweep {} ({}) is to be retried.", sweep.id.text, sweep.name)
           : fmt::format("Sweep {} ({}): {} will run again.", sweep.id.text, sweep.name,
                         counted(done.count, "job")));
  if (sweep.finished_at) return Exit::fine;
  if (sweep.from_run && !LocalRun::is_under_way(client.database().value(), sweep.id)) {
    SweepRequest again = stored_run(*client.database(), sweep.id);
    for (auto& [key, value] : again.submission.secrets) value = request.secrets.at(key);
    return run_to_the_end(arguments, std::move(again), options);
  }
  if (sweep.state == SweepState::interrupted && !sweep.from_run)
    tell("They wait for the coordinator to be started.");
  return arguments.has("--wait") ? wait_for_sweep(arguments, client, sweep.id) : Exit::fine;
}

}  // namespace

Command retry_command() {
  return {"retry",
          "Run jobs again; their new results supersede the old",
          {kSweepOption,
           {"--status", "STATUS", "Those that ended so (default: all but ok)", Option::Count::repeated},
           {"--flag", "FLAG", "Those with this flag, such as busy", Option::Count::repeated},
           {"--wait", "", "Follow the sweep to its end, as is always done for one of run"},
           {"--sweep-file", "FILE",
            "Where the secrets that were written into the sweep are (default: its own file)"},
           {"--set", "KEY=VALUE", "A secret that the sweep was given this way", Option::Count::repeated},
           kCacheLimitOption,
           kPythonOption,
           kLlamaBenchOption},
          retry_results};
}

}  // namespace nightbench
