#pragma once

#include <memory>
#include <string>

#include "agent/adapters/tools.h"
#include "base/text.h"
#include "base/wakeup.h"
#include "core/result.h"
#include "machine/processes/process.h"

namespace nightbench {

struct Attempt {  // one run of a job, with what its process wrote
  Result result;
  std::string log;
  Seconds cpu_time = 0;
  std::string output{};            // see ProcessOutcome
  bool log_was_cut = false;        // the log passed kMaxLogBytes, and lost its middle
  std::optional<int> exit_code{};  // empty if the process did not exit by itself
  // Part of the job's work was done by processes whose CPU time is not known, so load is no sign of other
  // work.
  bool has_unseen_processes = false;
  unsigned gpu_processes = 0;  // of the job's own, that still hold the GPU
};

// Thrown when an engine was stopped from outside.
struct Stopped : std::exception {};

// Returns ": " and the last line of a log, to append to an error message. Empty for an empty log.
std::string last_line(std::string_view log);

// Kills the surviving processes of the job that had this scratch folder, in case its supervisor died first.
void kill_leftovers(const Path& scratch);

// Whether a tool's log says that it could not get memory, on the host or on a GPU.
bool says_out_of_memory(std::string_view log);
// Returns text that changes whenever the kernel kills a process for lack of memory.
std::string oom_kills();
// Fails an `ok` result if the process did not exit with 0. `kills_before` is oom_kills() from before it
// started.
void judge_ending(const ProcessRequest& request, const ProcessOutcome& outcome,
                  const std::string& kills_before, Result& result);

// A process that outlives a run, such as a server. The job runner keeps it for a rerun, and for the next job
// if that has the same Job::process_key. The destructor ends its whole tree.
class KeptProcess {
 public:
  virtual ~KeptProcess() = default;
  // Ends it, and returns its log.
  virtual std::string stop() = 0;
};

// Where one job's engine processes run.
struct EngineSite {
  Path engine_folder;  // holds the native engine's programs
  Path folder;         // the working folder, if it exists here
  Path scratch;
  int lock = -1;  // the device lock's descriptor: see ProcessRequest::lock
  const Wakeup& cancel;
  std::vector<std::string> gpus;  // the UUIDs of the only NVIDIA GPUs that the processes can see

  Tools tools{};
  std::optional<Path> checkout{};                // where the job's commit is built
  std::optional<std::string> results{};          // the file that a command writes, in its working folder
  std::map<std::string, std::string> secrets{};  // the agent's secrets, as environment variables

  EngineTask task = EngineTask::measure;
  Seconds timeout = 0;  // for each process
  std::optional<Path> workload{};
  std::unique_ptr<KeptProcess>* kept = nullptr;  // empty, or as the adapter left it
  Notice remark{};                               // tells the user how far the job has come; from any thread

  // Returns `folder` if it exists on this machine, else `scratch`.
  Path working_folder() const;
  // The command with the job's folder, variables, secrets, GPU and timeout, and with no standard input.
  ProcessRequest request_for(const std::vector<std::string>& arguments, const Params& params) const;
  // Runs one process under the supervisor, with `input` on its standard input. Adds to `attempt` the events
  // that it writes, its log, its wall time and peak memory, and a status that says how it ended.
  void run_program(const std::vector<std::string>& arguments, const EngineInput& input,
                   Attempt& attempt) const;
  // The same for a program that carries out a quality order. Throws an Error unless it leaves a score.
  QualityScore run_scoring(const std::vector<std::string>& arguments, const EngineInput& input,
                           const QualityOrder& order, Attempt& attempt) const;
};

// The native engine is a program for each kind of device, so that a machine needs only its own devices'
// libraries.
Path native_program(const Path& folder, Device device);
// Returns the program that a job runs, which is its commit's own build if the job has a `repo`.
Path native_program(const EngineSite& site, const Params& params);

}  // namespace nightbench
