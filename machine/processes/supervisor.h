#pragma once

#include <sys/types.h>

#include <optional>

#include "machine/processes/process.h"

namespace nightbench {

// The agent's end of one `nightbench-supervisor`. Destroying it ends that, and waits for it to go.
class Supervisor {
 public:
  // Throws if it cannot be started.
  Supervisor();
  Supervisor(const Supervisor&) = delete;
  Supervisor& operator=(const Supervisor&) = delete;
  ~Supervisor() { end(); }

  // Whether it is there, and waiting for an order.
  bool is_ready() const;
  // As run_process. Nothing if it left of its own accord before it had started anything.
  std::optional<ProcessOutcome> run(const ProcessRequest& request, const Wakeup& cancel);

 private:
  void send_order(const ProcessRequest& request) const;
  // Returns its status, as waitpid gives it.
  int end();

  pid_t pid_ = 0;
  Descriptor control_;
};

}  // namespace nightbench
