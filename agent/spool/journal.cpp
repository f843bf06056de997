#include "agent/spool/journal.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/error.h"

namespace nightbench {

Journal::Journal(Path file) : file_(std::move(file)) {
  write_file_durably(file_, std::string(kSize, '\0'));
  descriptor_ = open_file(file_, O_WRONLY);
}

void Journal::write_from_start(std::string_view bytes) {
  if (::lseek(descriptor_.get(), 0, SEEK_SET) != 0) throw errno_error("write", file_.native());
  write_all(descriptor_, bytes, file_);
}

void Journal::fill(const std::string& text) { write_from_start({text.c_str(), text.size() + 1}); }

void Journal::sync() const {
#ifdef __linux__
  // fdatasync skips the modification time, which would cost a commit of the file system's own journal.
  if (::fdatasync(descriptor_.get()) != 0) throw errno_error("sync", file_.native());
#else
  sync_file(descriptor_, file_);
#endif
}

void Journal::clear() { write_from_start({"\0", 1}); }

}  // namespace nightbench
