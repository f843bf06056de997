#include "base/error.h"

#include <cerrno>
#include <system_error>

namespace nightbench {

std::string Place::text() const {
  if (line == 0 || file == kTypedSweep) return file;
  return column == 0 ? fmt::format("{}:{}", file, line) : fmt::format("{}:{}:{}", file, line, column);
}

Error errno_error(const char* action, const std::string& subject, Fault fault) {
  const int code = errno;
  return {code == ENOSPC || code == EDQUOT ? Fault::disk_full : fault,
          fmt::format("cannot {} {}: {}", action, subject, std::generic_category().message(code))};
}

}  // namespace nightbench
