#include "agent/adapters/server_process.h"

#include <algorithm>
#include <cstdlib>

#include "base/files.h"

namespace nightbench {

ServerProcess::ServerProcess(ProcessRequest request, const Path& scratch)
    : request_(std::move(request)), pid_file_(scratch / "server.pid") {
  constexpr Seconds kForEver = 1e9;
  request_.timeout = kForEver;
  request_.arguments.insert(request_.arguments.begin(),
                            {"/bin/sh", "-c", R"(echo $$ > "$0"; exec "$@")", pid_file_});
  std::filesystem::remove(pid_file_);
  outcome_ = std::async(std::launch::async, [this, scratch] {
    ProcessOutcome outcome = run_process(request_, stop_);
    if (outcome.report.ending == SupervisorReport::Ending::supervisor_killed) kill_leftovers(scratch);
    return outcome;
  });
}

std::string ServerProcess::stop() {
  stop_.raise();
  return outcome_.get().log;
}

bool ServerProcess::has_ended(Seconds patience) const {
  return outcome_.wait_for(std::chrono::duration<double>(patience)) == std::future_status::ready;
}

ProcessTree ServerProcess::tree() const {
  return ProcessTree(
      static_cast<pid_t>(std::strtol(try_read_file(pid_file_).value_or("-1").c_str(), nullptr, 10)));
}

void ServerProcess::explain_failure(Result& result) {
  using enum SupervisorReport::Ending;
  // Its clients may notice a moment before its supervisor has.
  const bool ended_by_itself = has_ended(0.5);
  const std::string log = stop();
  ProcessOutcome outcome = outcome_.get();
  if (ended_by_itself) {
    if (outcome.report.ending == stopped) throw Stopped();
    outcome.report.paused_tenths = 0;
    Result ending{.status = Status::ok};
    judge_ending(request_, outcome, kills_before_, ending);
    result.status = ending.status == Status::oom ? Status::oom : Status::failed;
    result.error =
        "the server ended: " + (outcome.report.ending == supervisor_killed
                                    ? "its supervisor was killed"
                                    : ending.error.value_or("exited with status 0" + last_line(log)));
  }
  // A server whose worker has run out of memory may go on, and answer with errors.
  const auto is_servers_fault = [](const RequestRow& row) {
    return row.error && row.http_status.value_or(0) / 100 != 4;
  };
  const bool may_be_memory =
      ended_by_itself || result.requests.empty() || std::ranges::any_of(result.requests, is_servers_fault);
  if (result.status == Status::failed && may_be_memory && says_out_of_memory(log + result.error.value_or("")))
    result.status = Status::oom;
}

}  // namespace nightbench
