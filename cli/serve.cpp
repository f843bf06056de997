#include "cli/command.h"
#include "cli/terminal.h"
#include "web/gate.h"
#include "web/server.h"

namespace nightbench {
namespace {

Exit serve_pages(const Arguments& arguments) {
  constexpr int kUsualPort = 7780;
  const DatabasePath database = arguments.database();
  if (!arguments.client().database())
    throw input_error(
        "serve reads a database on this machine, and you are logged in to a coordinator; run it there, name "
        "one with --db, or use nightbench report");
  const ServeOptions options{
      arguments.text("--bind").value_or("127.0.0.1"),
      arguments.text("--port") == "0" ? 0 : arguments.count("--port", kUsualPort, 65535),
      arguments.parsed("--token-file", read_dashboard_token)};
  serve_dashboard(database, options, stop_on_signals(), [&](const std::string& url) {
    tell(fmt::format("Serving {} at {}", database.file().native(), url));
    tell(options.token ? "Add ?token=TOKEN to the address once. Ctrl-C stops it." : "Ctrl-C stops it.");
  });
  return Exit::fine;
}

}  // namespace

Command serve_command() {
  return {"serve",
          "Show the results and the fleet in a live, read-only dashboard",
          {{"--port", "N", "Where to listen (default: 7780); 0 is any free port"},
           {"--bind", "ADDRESS",
            "An address other than 127.0.0.1, which needs a token; 0.0.0.0 is every interface"},
           {"--token-file", "FILE", "Holds the token that every reader must then give"}},
          serve_pages,
          Reach::here,
          true};
}

}  // namespace nightbench
