#pragma once

#include <string>

#include "agent/adapters/engines.h"
#include "agent/job/reached_files.h"
#include "base/wakeup.h"
#include "core/result.h"

namespace nightbench {

struct Attempt {
  Result result;
  std::string log;
  Seconds cpu_time = 0;
  std::string output{};  // see ProcessOutcome
  bool log_was_cut = false;
};

// Thrown when an engine was stopped from outside.
struct Stopped : std::exception {};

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

  // Runs the job's engine, and adds its status, events and log to `attempt`.
  void run(const EngineInput& input, EngineTask task, Seconds timeout, Attempt& attempt) const;
  // What the job starts that is not ours: its command, its `entry` or llama-bench.
  Launch launch_of(const EngineInput& input) const;
  // With its placeholders filled in. It needs `results`.
  Path results_file(const EngineInput& input) const;
  // The same as run(), for one process.
  void run_program(const std::vector<std::string>& arguments, const EngineInput& input, Seconds timeout,
                   Attempt& attempt) const;
};

}  // namespace nightbench
