#include <unistd.h>
#include "base/digest.h"
#include "base/folders.h"
#include "cli/command.h"
#include "cli/terminal.h"
#include "web/access.h"
#include "web/server.h"

namespace nightbench {
namespace {

// Kept, so that a browser's cookie outlasts a restart.
Path own_token_file() {
  Path file = data_folder() / "dashboard-token";
  make_folders(file.parent_path());
  if (!std::filesystem::exists(file)) write_file_durably(file, random_hex(48) + "\n", 0600);
  return file;
}

Exit serve_pages(const Arguments& arguments) {
  constexpr int kUsualPort = 7780;
  const DatabasePath database = arguments.database();
  if (!arguments.client().database())
    throw input_error(
        "serve reads a database on this machine, and you are logged in to a coordinator; run it there, name "
        "one with --db, or use nightbench report");
  if (arguments.has("--no-token") && arguments.has("--token-file"))
    throw input_error("--no-token and --token-file contradict each other");
  ServeOptions options{arguments.text("--bind").value_or("127.0.0.1"),
                       arguments.text("--port") == "0" ? 0 : arguments.count("--port", kUsualPort, 65535),
                       arguments.parsed("--token-file", read_dashboard_token)};
  Path token_file = arguments.text("--token-file").value_or("");
  if (token_file.empty() && !arguments.has("--no-token"))
    options.token = read_dashboard_token(token_file = own_token_file());
  // A log may be kept where others can read it.
  const bool shows_token = options.token && ::isatty(STDERR_FILENO) != 0;
  serve_dashboard(database, options, stop_on_signals(), [&](const std::string& url) {
    const std::string link = shows_token ? url + "?token=" + *options.token : url;
    tell_block(printable(fmt::format("Serving {} at {}", database.file().native(), link)) + "\n");
    if (options.token && !shows_token)
      tell(fmt::format("Add ?token=TOKEN to the address once. TOKEN is in {}", token_file.native()));
    tell("Ctrl-C stops it.");
  });
  return Exit::fine;
}

}  // namespace

Command serve_command() {
  return {"serve",
          "Show the results and the fleet in a live, read-only dashboard",
          {{"--port", "N", "Where to listen (default: 7780); 0 is any free port"},
           {"--bind", "ADDRESS", "An address other than 127.0.0.1; 0.0.0.0 is every interface"},
           {"--token-file", "FILE",
            "Holds the token that every reader must give (default: one made for this user)"},
           {"--no-token", "", "Let every user of this machine read it; only on loopback"}},
          serve_pages,
          Reach::here,
          true};
}

}  // namespace nightbench
