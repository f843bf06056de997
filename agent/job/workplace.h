#pragma once

// The folder that a job's own code runs in: a built commit, the files that were shipped, or the sweep file's
// folder.

#include <functional>
#include <optional>
#include <string>

#include "agent/job/model_store.h"
#include "core/result.h"
#include "machine/git.h"

namespace nightbench {

struct Workplace {
  Path root;
  Code code;
  std::optional<std::string> failure{};  // why the build failed
  std::string log{};
  Descriptor hold{};                       // keeps the build from being evicted from the cache
  std::vector<std::string> build_edits{};  // tracked files that the build changed
  Path entry{};                            // the cache entry of a built commit
  Descriptor lane{};                       // a lock that keeps other jobs out of `root`
  std::optional<WorkingCopy> copy{};       // git's state, when `root` is the sweep file's folder
};

struct WorkplaceMaker {
  const ModelStore& store;
  const Wakeup& cancel;
  Notice remark;
  std::function<LocalModel(Payload, const PinnedModel&)> obtain;
  // Releases the job's device lock. Called before a build, which waits for all of this machine's devices.
  std::function<void()> let_go_of_device;

  // Checks the job's commit out and builds it, unless that has been done here before. Nothing is measured on
  // this machine meanwhile. A failure is remembered for the rest of the sweep. `secrets` are the agent's own
  // that the job may have.
  Workplace built(const Job& job, const Params& resolved, const std::map<std::string, std::string>& secrets,
                  const MachineId& machine) const;
  // Locks a root for this job alone, and restores its files to how the build left them.
  void refresh(Workplace& built) const;
  // Records whether the job changed the built files. Jobs on one build take turns until a job has left them
  // unchanged, and always once a job has changed them.
  static void note_what_job_did(const Workplace& built);
  // Returns the workplace of a job with no commit: its shipped files, or else the sweep file's folder.
  Workplace unbuilt(const Job& job, const Path& scratch) const;
};

// Returns the job's `workdir` under the root, or the root. Throws an input error if `workdir` is missing.
Path working_folder(const Workplace& place, const Job& job);

}  // namespace nightbench
