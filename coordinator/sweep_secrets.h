#pragma once

#include "core/job.h"
#include "storage/database.h"

namespace nightbench {

// The secrets that were written into the fleet's unfinished sweeps: a private file each in the state folder,
// so that a restart loses no night and no copy of the database has them.
class SweepSecrets {
 public:
  explicit SweepSecrets(const DatabasePath& database) : folder_(database.state_folder() / "secrets") {}

  void keep(const SweepId& sweep, const Secrets& secrets) const;
  // Gives the submission the values that are kept for it.
  void fill_in(Submission& submission) const;
  void forget(const SweepId& sweep) const;

 private:
  Path folder_;
};

}  // namespace nightbench
