#pragma once

#include <string>

#include "agent/adapters/tools.h"
#include "base/wakeup.h"
#include "core/result.h"

namespace nightbench {

struct Attempt {
  Result result;
  std::string log;
  Seconds cpu_time = 0;
  std::string output{};  // see ProcessOutcome
  bool log_was_cut = false;
  std::optional<int> exit_code{};  // none if it did not exit by itself
};

// Thrown when an engine was stopped from outside.
struct Stopped : std::exception {};

// ": " and the last line of a log, to end a message with. Empty if the log is.
std::string last_line(std::string_view log);

// Ends what is left of the job that had this scratch folder, if its supervisor was killed before it could.
void kill_leftovers(const Path& scratch);

// Where one job's engine processes run.
struct EngineSite {
  Path engine_folder;  // that holds the native engines
  Path folder;         // the working folder, if it exists here
  Path scratch;
  int lock = -1;
  const Wakeup& cancel;
  std::optional<std::string> gpu;  // the UUID of the only one that they are shown

  Tools tools{};
  std::optional<Path> checkout{};        // that the job's commit is built in
  std::optional<std::string> results{};  // the file that a command writes, in its working folder
  bool precision_is_stated = false;
  std::map<std::string, std::string> secrets{};  // of the agent, as variables

  EngineTask task = EngineTask::measure;
  Seconds timeout = 0;  // for each process

  // `folder` if this machine has it, else `scratch`.
  Path working_folder() const;
  // Runs one process under the supervisor, with `input` on its standard input. Adds to `attempt` the events
  // that it writes, its log, its wall time and peak memory, and a status that says how it ended.
  void run_program(const std::vector<std::string>& arguments, const EngineInput& input,
                   Attempt& attempt) const;
};

}  // namespace nightbench
