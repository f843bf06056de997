#include "workflows/agent_service.h"

#include <grp.h>
#include <pwd.h>
#include <unistd.h>

#include <cstdlib>

#include "agent/state_folder.h"
#include "base/folders.h"
#include "base/immovable.h"
#include "machine/host.h"
#include "machine/processes/process.h"

namespace nightbench {
namespace {

#ifdef __APPLE__
constexpr bool kHasLaunchd = true;
#else
constexpr bool kHasLaunchd = false;
#endif

ProcessOutcome manage(const std::vector<std::string>& command) {
  const Wakeup never;
  return run_process({.arguments = command, .folder = "/", .input = "/dev/null", .timeout = 120}, never);
}

void manage_or_throw(const std::vector<std::string>& command) {
  if (const ProcessOutcome outcome = manage(command); !outcome.succeeded())
    throw environment_error("{} failed: {}", join(command, " "), trim(outcome.log));
}

void enrol_in(const Path& folder, const Invitation& invitation) {
  const auto state = StateFolder::try_open(folder);
  if (!state) throw input_error("an agent is running from {} already; stop it first", folder.native());
  state->coordinator(invitation, host_name(), {.strict = true});
}

// Root never writes in a folder that jobs can change.
class ActingAs : Immovable {
 public:
  explicit ActingAs(const passwd& user) {
    if (::setgroups(1, &user.pw_gid) != 0 || ::setegid(user.pw_gid) != 0 || ::seteuid(user.pw_uid) != 0)
      throw errno_error("become", user.pw_name);
  }
  ~ActingAs() {
    if (::seteuid(0) != 0 || ::setegid(0) != 0) std::abort();
  }
};

void join_under_systemd(const Invitation& invitation, const Notice& notice) {
  constexpr const char* kName = "nightbench-agent";
  const char* without = "For an agent with no service: nightbench agent --join TOKEN";
  if (::geteuid() != 0) throw input_error("join starts a system service, so run it with sudo. {}", without);
  if (!can_run("systemctl") || !manage({"systemctl", "daemon-reload"}).succeeded())
    throw environment_error("systemd is not running here. {}", without);
  if (!manage({"systemctl", "cat", kName}).succeeded())
    throw environment_error("systemd has no {}.service; install the package, or to /usr/local. {}", kName,
                            without);
  manage_or_throw({"systemd-sysusers", "nightbench.conf"});
  manage_or_throw({"systemd-tmpfiles", "--create", "nightbench.conf"});
  const passwd* user = ::getpwnam(kName);
  if (user == nullptr) throw environment_error("there is no user {}", kName);
  {
    const Path folder = StateFolder::usual_in(data_folder_in(user->pw_dir));
    const ActingAs agent(*user);
    enrol_in(folder, invitation);
  }
  manage_or_throw({"systemctl", "enable", "--now", kName});
  notice(fmt::format("Its settings are in /etc/nightbench/config.yaml, and its log in: journalctl -u {}",
                     kName));
}

void join_under_launchd(const Invitation& invitation, const Notice& notice) {
  if (::geteuid() == 0) throw input_error("on a Mac the agent runs as you, so leave out sudo");
  const Path source = program_folder() / "launchd/nightbench.agent.plist";
  if (!std::filesystem::exists(source))
    throw environment_error("pip installs no service. Run: nightbench agent --join TOKEN");
  const std::string list = read_file(source, size_t{1} << 20);
  const Path installed = home_folder() / "Library/LaunchAgents/nightbench.agent.plist";
  const std::string domain = fmt::format("gui/{}", ::getuid());
  if (!can_run("/opt/homebrew/bin/nightbench") && !can_run("/usr/local/bin/nightbench"))
    throw environment_error(
        "the service looks for nightbench in /opt/homebrew/bin and /usr/local/bin; install it there");
  if (!manage({"launchctl", "print", domain}).succeeded())
    throw environment_error("the service needs this user to be logged in at the Mac's screen");
  enrol_in(StateFolder::usual_in(data_folder_in(home_folder())), invitation);
  make_folders(installed.parent_path());
  write_file(installed, list);
  manage({"launchctl", "bootout", domain, installed});
  manage_or_throw({"launchctl", "bootstrap", domain, installed});
  notice(
      "Its settings are in ~/.config/nightbench/config.yaml, and its log in "
      "~/Library/Logs/nightbench-agent.log");
}

}  // namespace

void join_as_service(const Invitation& invitation, const Notice& notice) {
  (kHasLaunchd ? join_under_launchd : join_under_systemd)(invitation, notice);
}

}  // namespace nightbench
