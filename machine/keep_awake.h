#pragma once

#include <sys/types.h>

#include <string>

#include "base/clock.h"

namespace nightbench {

// Keeps a Mac from going to sleep while there is work, and for a minute after, which bridges the gaps between
// jobs. Closing its lid on battery power still does. Other systems have no such program, and are left alone.
class KeepAwake {
 public:
#ifdef __APPLE__
  static constexpr const char* kProgram = "/usr/bin/caffeinate";
#else
  static constexpr const char* kProgram = "";
#endif

  explicit KeepAwake(std::string program = kProgram) : program_(std::move(program)) {}
  KeepAwake(const KeepAwake&) = delete;
  KeepAwake& operator=(const KeepAwake&) = delete;
  ~KeepAwake() { let_sleep(); }

  void update(bool has_work, Seconds now);

 private:
  void let_sleep();

  std::string program_;
  pid_t child_ = 0;
  Seconds until_ = 0;
};

}  // namespace nightbench
