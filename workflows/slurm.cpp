#include "workflows/slurm.h"

#include <cmath>

#include "base/error.h"
#include "base/folders.h"
#include "base/text.h"
#include "machine/processes/process.h"

namespace nightbench {
namespace {

// Its standard output.
std::string run_sbatch(const std::vector<std::string>& command, const std::string& script,
                       const std::set<std::string>& secrets) {
  if (!can_run("sbatch"))
    throw environment_error("there is no sbatch on the PATH; run this on a node that can submit to Slurm");
  const ScratchFolder scratch;
  write_file(scratch.path() / "script", script);
  const Wakeup never;
  std::map<std::string, std::string> environment;
  for (const std::string& name : secrets) environment[name] = environment_variable(name.c_str()).value_or("");
  const ProcessOutcome outcome = run_process({.arguments = with_output_to(scratch.path() / "output", command),
                                              .folder = std::filesystem::current_path(),
                                              .input = scratch.path() / "script",
                                              .environment = environment,
                                              .timeout = 300},
                                             never);
  if (outcome.report.ending == SupervisorReport::Ending::timed_out)
    throw environment_error("sbatch has not answered in 5 minutes; see squeue for whether it took the job");
  if (!outcome.succeeded())
    throw environment_error("Slurm refused the agents: {}", join(split(trim(outcome.log), '\n'), "; "));
  return read_file(scratch.path() / "output", size_t{1} << 20);
}

double whole_minutes(Seconds time) { return std::ceil(time / 60); }

}  // namespace

std::vector<std::string> AgentArray::sbatch_command() const {
  std::vector<std::string> command = {"sbatch",
                                      "--parsable",
                                      "--job-name=nightbench",
                                      fmt::format("--array=1-{}", agents),
                                      "--nodes=1",
                                      "--ntasks=1",
                                      fmt::format("--cpus-per-task={}", cpus),
                                      fmt::format("--time={:.0f}", whole_minutes(time_limit)),
                                      "--requeue",
                                      "--chdir=" + log_folder.native(),
                                      "--output=%A_%a.log",
                                      "--open-mode=append"};
  if (partition) command.push_back("--partition=" + *partition);
  if (gpus) command.push_back("--gres=gpu:" + *gpus);
  command.insert(command.end(), sbatch_options.begin(), sbatch_options.end());
  return command;
}

std::string AgentArray::script(const std::string& token) const {
  std::string line = fmt::format("{} agent --slurm --exit-when-idle --time-limit {:.0f}m --join -",
                                 shell_quoted(program_folder() / "nightbench"), whole_minutes(time_limit));
  for (const std::string& option : agent_options) line += " " + shell_quoted(option);
  return fmt::format("#!/bin/sh\nexec {} <<'END'\n{}\nEND\n", line, token);
}

void AgentArray::check() const {
  std::vector<std::string> command = sbatch_command();
  command.emplace_back("--test-only");
  run_sbatch(command, script(""), secrets);
}

std::string AgentArray::submit(const std::string& token) const {
  make_folders(log_folder);
  // Its last line is "ID" or "ID;CLUSTER". A site's plugin may print others first.
  const std::string said = run_sbatch(sbatch_command(), script(token), secrets);
  return split(split(trim(said), '\n').back(), ';').front();
}

}  // namespace nightbench
