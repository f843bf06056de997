#pragma once

#include "core/job.h"
#include "storage/database.h"

namespace nightbench {

// Keeps the secrets from the files of the fleet's unfinished sweeps, in one private file per sweep in the
// state folder. A sweep can so go on after a restart, while no copy of the database holds its secrets.
class SweepSecrets {
 public:
  explicit SweepSecrets(const DatabasePath& database) : folder_(database.state_folder() / "secrets") {}

  void keep(const SweepId& sweep, const Secrets& secrets) const;
  // Fills in the submission's secrets from its file, if there is one.
  void fill_in(Submission& submission) const;
  void forget(const SweepId& sweep) const;

 private:
  Path folder_;
};

}  // namespace nightbench
