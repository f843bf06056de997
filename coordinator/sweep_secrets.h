#pragma once

#include "core/job.h"
#include "storage/database.h"

namespace nightbench {

// Keeps the secrets (passwords, API keys) that were written in the YAML of unfinished fleet sweeps, in one
// private file per sweep. A sweep can then continue after a restart, though the database never holds them.
class SweepSecrets {
 public:
  explicit SweepSecrets(const DatabasePath& database) : folder_(database.state_folder() / "secrets") {}

  void keep(const SweepId& sweep, const Secrets& secrets) const;
  // Restores `submission.secrets` from the file that keep() wrote for that sweep, if there is one.
  void fill_in(Submission& submission) const;
  void forget(const SweepId& sweep) const;

 private:
  Path folder_;
};

}  // namespace nightbench
