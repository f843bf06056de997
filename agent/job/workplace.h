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
  std::optional<std::string> failure{};  // of its build
  std::string log{};
  Descriptor hold{};  // keeps it in the cache
  std::vector<std::string> build_edits{};
  Path entry{};                       // of the cache, for a built commit
  Descriptor lane{};                  // keeps other jobs out of `root`
  std::optional<WorkingCopy> copy{};  // for the sweep file's folder
};

struct WorkplaceMaker {
  const ModelStore& store;
  const Wakeup& cancel;
  Notice remark;
  std::function<LocalModel(Payload, const PinnedModel&)> obtain;
  // Called before anything slow, which has to wait for all of this machine's devices.
  std::function<void()> let_go_of_device;

  // Checks the job's commit out and builds it, unless that has been done here before. Nothing is measured on
  // this machine meanwhile. A failure is remembered for the rest of the sweep. `secrets` are the agent's own
  // that the job may have.
  Workplace built(const Job& job, const Params& resolved, const std::map<std::string, std::string>& secrets,
                  const MachineId& machine) const;
  // Gives the job a root of its own that has the commit as it was built, whatever other jobs have done.
  void refresh(Workplace& built) const;
  // After the job. Until one has left the built files as they were, or once one has not, jobs take turns.
  static void note_what_job_did(const Workplace& built);
  // For a job with no commit.
  Workplace unbuilt(const Job& job, const Path& scratch) const;
};

// `workdir` under the root. Throws an input error if it is named, and missing.
Path working_folder(const Workplace& place, const Job& job);

}  // namespace nightbench
