#pragma once

#include <sys/types.h>

#include <optional>

#include "base/immovable.h"
#include "machine/processes/process.h"

namespace nightbench {

// The agent's handle on one `nightbench-supervisor` process. The destructor stops it and waits for its exit.
class Supervisor : Immovable {
 public:
  // Throws if it cannot be started.
  Supervisor();
  ~Supervisor() { end(); }

  // Whether the supervisor is alive and waiting for an order.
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
