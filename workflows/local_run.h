#pragma once

#include <future>
#include <optional>

#include "agent/adapters/tools.h"
#include "agent/state_folder.h"
#include "base/wakeup.h"
#include "checkpoints/cache.h"
#include "client/sweep_request.h"
#include "storage/database.h"

namespace nightbench {

// Runs a sweep on this machine with the real coordinator and a real agent, as threads joined by the
// database's local socket. A coordinator that is already up is used instead, and replaced if it exits. The
// run's own coordinator gives way when the fleet's is started.
class LocalRun : Immovable {
 public:
  struct Options {
    int slots = 1;                // jobs at once on each device
    bool fresh = false;           // start anew even if the same sweep is unfinished
    std::optional<double> until;  // seconds since 1970
    int64_t cache_limit = kDefaultCacheLimit;
    Tools tools = Tools::from_environment();
    std::optional<double> price{};  // see AgentProfile
  };

  // The request's models must be pinned. Returns once the sweep is stored and its agent has started. A
  // request from stored_run() resumes that sweep.
  LocalRun(DatabasePath database, SweepRequest request, const Options& options, const Notice& notice);
  ~LocalRun();

  // Whether a `nightbench run` is at work on the sweep now.
  static bool is_under_way(const DatabasePath& database, const SweepId& sweep);

  const SweepId& sweep() const { return sweep_; }
  bool resumed() const { return resumed_; }
  // Rethrows the exception that ended the coordinator's or the agent's thread, if any.
  void check();

 private:
  // A thread that the destructor stops and waits for.
  struct Worker : Immovable {
    ~Worker() { finish(); }
    void finish();

    Wakeup stop;
    std::future<void> done;
  };

  void start_coordinator(const SweepRequest& request, const Notice& notice);
  void choose_sweep(const SweepRequest& request, const std::string& key,
                    const std::map<std::string, Path>& inputs, bool fresh, const Notice& notice);
  static Path agent_folder(const DatabasePath& database, const SweepId& sweep) {
    return database.state_folder() / "runs" / sweep.text;
  }

  DatabasePath database_;
  SweepId sweep_;
  bool resumed_ = false;
  std::optional<StateFolder> state_;
  Wakeup never_drains_;
  Worker coordinator_;
  Worker agent_;  // after the coordinator, so that it stops first and can say goodbye
};

// Rebuilds the request of a sweep that `nightbench run` has stored, to resume the sweep.
SweepRequest stored_run(const DatabasePath& database, const SweepId& sweep);

}  // namespace nightbench
