#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "agent/adapters/engine_site.h"
#include "agent/job/fetcher.h"
#include "agent/job/handover.h"
#include "agent/job/model_store.h"
#include "agent/job/rerun_policy.h"
#include "machine/sensors.h"

namespace nightbench {

// What a job's thread and its agent tell each other while it runs.
struct JobControl {
  explicit JobControl(const Wakeup& cancelled) : cancel(cancelled) {}

  const Wakeup& cancel;
  std::atomic<bool> draining = false;   // start no further run
  std::atomic<bool> measuring = false;  // the job has its device and its model
  double clock_offset = 0;              // from this machine's clock to the coordinator's
  std::unique_ptr<Handover> handover;   // passed along a group; only a running job's thread uses it

  std::vector<Job> partners;  // the group's other jobs, whose builds and models are prepared first

  // Returns what the job is waiting for, as text for the user; empty if it is not waiting.
  std::string remark() const;
  void set_remark(const std::string& text);

 private:
  mutable std::mutex mutex_;
  std::string remark_;
};

// Runs a job from start to result: locks the device, obtains the model, runs the engine, reads its events,
// and reruns if the machine was disturbed. The threads of all slots may use one JobRunner at once.
struct JobRunner {
  AgentProfile profile;
  Path work_folder;
  ModelStore models;
  Notice notice;
  Path engine_folder = program_folder();
  std::shared_ptr<const Sensors> sensors = system_sensors();
  std::shared_ptr<Fetcher> fetcher{};  // null under `nightbench run`, whose files are all local
  std::shared_ptr<RerunPolicy> reruns = std::make_shared<RerunPolicy>();
  Tools tools = Tools::from_environment();
  // How much later than a job's processes the agent may get a signal that was sent to them all. run() waits
  // this long before it trusts an outcome, since a program that is told to stop may well exit with 0.
  Seconds signal_delay = 0;

  Secrets written_secrets{};  // from the sweep file of a `nightbench run`; never leave this process

  // A job's failure is reported in its result. Returns nothing if the job is cancelled, or stopped while its
  // agent drains. A full disk is not the job's fault, and is thrown.
  std::optional<Attempt> run(const Job& job, size_t slot, JobControl& control,
                             EngineTask task = EngineTask::measure) const;
};

}  // namespace nightbench
