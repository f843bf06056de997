#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <optional>
#include <string>

#include "agent/adapters/engine_site.h"
#include "agent/job/fetcher.h"
#include "agent/job/model_store.h"
#include "agent/job/rerun_policy.h"
#include "machine/device_lock.h"
#include "machine/sensors.h"

namespace nightbench {

// What a job's thread and its agent tell each other while it runs.
struct JobControl {
  explicit JobControl(const Wakeup& cancelled) : cancel(cancelled) {}

  const Wakeup& cancel;
  std::atomic<bool> draining = false;   // start no further run
  std::atomic<bool> measuring = false;  // it has its device and its model
  double clock_offset = 0;              // from this machine's clock to the coordinator's
  std::optional<DeviceLock> lock;  // carried from one job of a pair to the next; not shared while it runs

  std::vector<Job> partners;  // to get ready before the job runs

  // What is holding the job up, or nothing.
  std::string remark() const;
  void set_remark(const std::string& text);

 private:
  mutable std::mutex mutex_;
  std::string remark_;
};

// Takes a job to its result: the device's lock, the model, the engine's process, its events, and further runs
// if the machine was disturbed. Each slot's thread may use it at once.
struct JobRunner {
  AgentProfile profile;
  Path work_folder;
  ModelStore models;
  Notice notice;
  Path engine_folder = program_folder();
  std::shared_ptr<const Sensors> sensors = system_sensors();
  std::shared_ptr<Fetcher> fetcher{};  // none under `run`, whose files are all here
  std::shared_ptr<RerunPolicy> reruns = std::make_shared<RerunPolicy>();
  Tools tools = Tools::from_environment();
  // How long after a job's processes the agent may get a signal that went to them all. An outcome waits that
  // long, since a program that is told to stop may well exit with 0.
  Seconds signal_delay = 0;

  Secrets written_secrets{};  // of the sweep of a `run`, which never leave this process

  // Whatever goes wrong with the job is in the result. Nothing comes back if it is cancelled, or stopped
  // while its agent drains. A full disk is no fault of the job's, and is thrown.
  std::optional<Attempt> run(const Job& job, size_t slot, JobControl& control,
                             EngineTask task = EngineTask::measure) const;
};

}  // namespace nightbench
