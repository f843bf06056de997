#pragma once

#include <sys/types.h>

#include <optional>

#include "base/immovable.h"
#include "machine/processes/process.h"

namespace nightbench {

// A handle on one `nightbench-supervisor` process, which starts a command, times it, keeps its log and kills
// its whole process tree. Use run_process(), which keeps a pool of these. The destructor stops the
// supervisor.
class Supervisor : Immovable {
 public:
  // Throws if it cannot be started.
  Supervisor();
  ~Supervisor() { end(); }

  // Whether the supervisor is alive and waiting for a request.
  bool is_ready() const;
  // As run_process, but returns nothing if the supervisor exited before it had started the request.
  std::optional<ProcessOutcome> run(const ProcessRequest& request, const Wakeup& cancel);

 private:
  void send_order(const ProcessRequest& request) const;
  // Stops the supervisor and returns its status, as waitpid gives it.
  int end();

  pid_t pid_ = 0;
  Descriptor control_;
};

}  // namespace nightbench
