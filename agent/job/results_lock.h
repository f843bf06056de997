#pragma once

#include "base/files.h"
#include "base/text.h"
#include "base/wakeup.h"

namespace nightbench {

// Jobs that write the same `results` file take turns, or one job could read another's figures. The lock is a
// file in the working folder, so that it also holds between machines that share it.
class ResultsLock : Immovable {
 public:
  // Throws Stopped once `cancel` is raised. Where no file can be made, it locks nothing.
  ResultsLock(const Path& folder, const Path& results, const Wakeup& cancel, const Notice& remark);
  ~ResultsLock();

 private:
  Path file_;
  Descriptor lock_;
};

}  // namespace nightbench
