#pragma once

#include <future>
#include <optional>
#include <string>

#include "agent/adapters/engine_site.h"
#include "machine/processes/process_tree.h"

namespace nightbench {

// A server that an agent has started. It runs under a supervisor, which ends its whole process tree when this
// is destroyed, and also if the agent is killed.
class ServerProcess : public KeptProcess {
 public:
  // Returns at once. `scratch` must last as long as this does.
  ServerProcess(ProcessRequest request, const Path& scratch);
  ServerProcess(const ServerProcess&) = delete;
  ServerProcess& operator=(const ServerProcess&) = delete;
  ~ServerProcess() override { stop_.raise(); }

  std::string stop() override;
  // Waits up to `patience` for it to end by itself.
  bool has_ended(Seconds patience = 0) const;
  ProcessTree tree() const;
  // Ends it. If it had ended by itself, or its log speaks of memory, that becomes the cause of the result's
  // failure. Throws Stopped if it was told to stop from outside, as a service's processes all are at once.
  void explain_failure(Result& result);

 private:
  ProcessRequest request_;
  Path pid_file_;
  std::string kills_before_ = oom_kills();
  Wakeup stop_;
  std::shared_future<ProcessOutcome> outcome_;  // last, so that it is waited for while the rest still exists
};

}  // namespace nightbench
