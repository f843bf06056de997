#include "agent/job/results_lock.h"

#include <unistd.h>

#include "agent/adapters/engine_site.h"
#include "base/digest.h"

namespace nightbench {

ResultsLock::ResultsLock(const Path& folder, const Path& results, const Wakeup& cancel,
                         const Notice& remark) {
  const Path whole = std::filesystem::weakly_canonical(folder / results);
  const Path inside = whole.lexically_relative(std::filesystem::weakly_canonical(folder));
  // The command may have yet to make the file's own folder, and machines may mount this one anywhere.
  const bool is_inside = !inside.empty() && *inside.begin() != "..";
  const Path place = is_inside ? folder : whole.parent_path();
  if (::access(place.c_str(), W_OK) != 0) return;
  file_ = place /
          fmt::format(".nightbench-{}.lock", short_hash((is_inside ? inside : whole.filename()).native()));
  for (;;) {
    // Whoever had it has removed it, and another may have been made since.
    if (auto lock = try_lock_file(file_); lock && is_open_as(*lock, file_)) {
      lock_ = std::move(*lock);
      return;
    }
    remark(fmt::format("another job is writing {}; with {{job_id}} in that name they run side by side",
                       results.native()));
    if (cancel.wait(0.02)) throw Stopped();
  }
}

ResultsLock::~ResultsLock() {
  if (lock_) ::unlink(file_.c_str());
}

}  // namespace nightbench
