#include "machine/processes/process.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <memory>
#include <mutex>

#include "base/folders.h"
#include "base/text.h"
#include "machine/processes/apple_processes.h"
#include "machine/processes/supervisor.h"

namespace nightbench {
namespace {

// Those that are between two jobs. There are never more than have been busy at once.
class IdleSupervisors {
 public:
  // Null if there is none.
  std::unique_ptr<Supervisor> take() {
    const std::scoped_lock lock(mutex_);
    std::erase_if(idle_, [](const auto& supervisor) { return !supervisor->is_ready(); });
    if (idle_.empty()) return nullptr;
    std::unique_ptr<Supervisor> ready = std::move(idle_.back());
    idle_.pop_back();
    return ready;
  }
  void put(std::unique_ptr<Supervisor> supervisor) {
    const std::scoped_lock lock(mutex_);
    idle_.push_back(std::move(supervisor));
  }

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<Supervisor>> idle_;
};

}  // namespace

ProcessOutcome run_process(const ProcessRequest& request, const Wakeup& cancel) {
  static IdleSupervisors idle;
  std::unique_ptr<Supervisor> supervisor = idle.take();
  std::optional<ProcessOutcome> outcome = supervisor ? supervisor->run(request, cancel) : std::nullopt;
  if (!outcome) outcome = (supervisor = std::make_unique<Supervisor>())->run(request, cancel);
  idle.put(std::move(supervisor));
  return outcome.value_or(ProcessOutcome{{SupervisorReport::Ending::stopped}, ""});
}

std::vector<std::string> with_output_to(const Path& file, std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {"/bin/sh", "-c", R"(exec "$@" > "$0")", file});
  return arguments;
}

bool can_run(const std::string& program) {
  const auto is_there = [&](const std::string& folder) {
    std::error_code denied;
    return std::filesystem::is_regular_file(Path(folder) / program, denied) &&
           ::access((Path(folder) / program).c_str(), X_OK) == 0;
  };
  return program.find('/') != std::string::npos
             ? is_there("")
             : std::ranges::any_of(split(environment_variable("PATH").value_or(""), ':'), is_there);
}

void kill_processes_with(const std::string& entry) {
#ifdef __APPLE__
  kill_apple_processes_with(entry);
#else
  // Again, for any that were forked meanwhile. A process in the middle of an exec shows no environment, so
  // one pass that finds none proves nothing.
  for (int pass = 0, in_vain = 0, needed = 2; in_vain < needed && pass < 500; ++pass) {
    bool found = false;
    std::error_code none;
    for (std::filesystem::directory_iterator process("/proc", none), end; process != end;
         process.increment(none)) {
      const auto pid = static_cast<pid_t>(std::strtol(process->path().filename().c_str(), nullptr, 10));
      if (pid <= 0 || pid == ::getpid()) continue;
      const auto variables = try_read_file(process->path() / "environ");
      if (std::ranges::count(split(variables.value_or(""), '\0'), entry) > 0)
        found = ::kill(pid, SIGKILL) == 0 || found;
      if (std::error_code ended; variables == "" && std::filesystem::exists(process->path() / "exe", ended))
        needed = 20;
    }
    in_vain = found ? 0 : in_vain + 1;
    ::poll(nullptr, 0, 10);
  }
#endif
}

}  // namespace nightbench
