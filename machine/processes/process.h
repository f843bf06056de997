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
  std::map<std::string, std::string> environment;  // added to the agent's own, which loses its secrets
  Seconds timeout = 0;
  int lock = -1;  // a descriptor to keep open until every process of the job has gone
};

struct ProcessOutcome {
  SupervisorReport report;
  std::string log;  // standard output and error as UTF-8; past kMaxLogBytes, the start and the end

  std::string output{};  // the same before its secrets are masked: for reading, and never for keeping

  bool succeeded() const { return report.ending == SupervisorReport::Ending::exited && report.code == 0; }
};

// Runs it under the supervisor, and returns when the whole tree of processes has gone. Raising `cancel`
// stops them. Throws if the supervisor cannot be started.
ProcessOutcome run_process(const ProcessRequest& request, const Wakeup& cancel);

// Arguments that run these with their standard output going to a file, and not to the log. None is read by a
// shell.
std::vector<std::string> with_output_to(const Path& file, std::vector<std::string> arguments);

// Whether it is a program: by its path, or on the PATH if it has no slash.
bool can_run(const std::string& program);

// Kills each process that has this NAME=VALUE in its environment. It finds them only on Linux.
void kill_processes_with(const std::string& entry);

}  // namespace nightbench
