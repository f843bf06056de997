#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/files.h"

namespace nightbench {

// A named pipe that a job opens for writing (`exec 9> FILE`), and that all its descendants inherit. It tells
// whether any of them lives. Their numbers cannot: in a long test, those pass to other processes and threads.
class Lifeline {
 public:
  explicit Lifeline(const Path& file) {
    if (::mkfifo(file.c_str(), 0600) != 0) throw errno_error("make", file);
    reader_ = open_file(file, O_RDONLY | O_NONBLOCK);
  }

  bool is_held() const {
    char byte = 0;
    return ::read(reader_.get(), &byte, 1) != 0;
  }

 private:
  Descriptor reader_;
};

}  // namespace nightbench
