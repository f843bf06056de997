#pragma once

#include "base/files.h"

namespace nightbench {

inline constexpr const char* kJobFile = "job.json";
inline constexpr const char* kEventsFile = "events.jsonl";

// A job's scratch folder: private, empty at first, and under a name that no other job has had. Creating and
// removing a folder can take longer than a short job, so a folder that is left empty is renamed and reused
// for the slot's next job.
class JobFolder : Immovable {
 public:
  JobFolder(const Path& parent, size_t slot);
  ~JobFolder();

  const Path& path() const { return path_; }

 private:
  Path path_;
  Path spare_;
};

}  // namespace nightbench
