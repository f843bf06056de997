#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/wakeup.h"
#include "machine/processes/supervisor_report.h"

namespace nightbench {

struct ProcessRequest {
  std::vector<std::string> arguments;  // never through a shell
  Path folder;
  Path input;                                      // becomes standard input
  std::map<std::string, std::string> environment;  // added to the agent's environment, minus its secrets
  Seconds timeout = 0;
  int lock = -1;  // a descriptor to keep open until every process of the job has gone
};

struct ProcessOutcome {
  SupervisorReport report;
  std::string log;  // standard output and error as UTF-8; past kMaxLogBytes, the start and the end

  std::string output{};  // the log with secrets unmasked: parse it, but never store it

  bool succeeded() const { return report.ending == SupervisorReport::Ending::exited && report.code == 0; }
};

// Runs the request under the supervisor, and returns when its whole process tree has exited. Raising `cancel`
// stops the processes. Throws if the supervisor cannot be started.
ProcessOutcome run_process(const ProcessRequest& request, const Wakeup& cancel);

// Wraps a command so that its standard output goes to `file`, not the log. No shell parses the arguments.
std::vector<std::string> with_output_to(const Path& file, std::vector<std::string> arguments);

// Whether `program` can be executed. A name with no slash is looked up on the PATH.
bool can_run(const std::string& program);

// Kills each process that has this NAME=VALUE in its environment.
void kill_processes_with(const std::string& entry);

}  // namespace nightbench
