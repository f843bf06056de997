#pragma once

#include <sys/types.h>

#include <string>

#include "base/clock.h"
#include "base/immovable.h"

namespace nightbench {

// Keeps a Mac awake while there is work, and for a minute after, to bridge the gaps between jobs. A Mac on
// battery power still sleeps when its lid is closed. On other systems this does nothing.
class KeepAwake : Immovable {
 public:
#ifdef __APPLE__
  static constexpr const char* kProgram = "/usr/bin/caffeinate";
#else
  static constexpr const char* kProgram = "";
#endif

  explicit KeepAwake(std::string program = kProgram) : program_(std::move(program)) {}
  ~KeepAwake() { let_sleep(); }

  void update(bool has_work, Seconds now);

 private:
  void let_sleep();

  std::string program_;
  pid_t child_ = 0;
  Seconds until_ = 0;
};

}  // namespace nightbench
