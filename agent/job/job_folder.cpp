#include "agent/job/job_folder.h"

#include <fmt/format.h>
#include <unistd.h>

#include <cstdio>

#include "base/digest.h"

namespace nightbench {

JobFolder::JobFolder(const Path& parent, size_t slot)
    : path_(parent / ("nightbench-" + random_hex(12))),
      spare_(parent / fmt::format("nightbench-spare-{}", slot)) {
  if (std::rename(spare_.c_str(), path_.c_str()) != 0) make_private_folder(path_);
}

JobFolder::~JobFolder() {
  namespace fs = std::filesystem;
  std::error_code error;
  const fs::file_status status = fs::symlink_status(path_, error);
  if (fs::is_directory(status) && status.permissions() == fs::perms::owner_all) {
    for (const char* name : {kJobFile, kEventsFile}) ::unlink((path_ / name).c_str());
    if (fs::is_empty(path_, error) && !error && std::rename(path_.c_str(), spare_.c_str()) == 0) return;
  }
  fs::remove_all(path_, error);
}

}  // namespace nightbench
