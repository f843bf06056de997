#pragma once

// What an agent does once, and not in every job, before it times the native engine. The answers are kept in
// the cache folder, under a hash of all that they depend on.

#include <optional>

#include "agent/adapters/engine_run.h"
#include "agent/job/model_store.h"
#include "machine/sensors.h"

namespace nightbench {

struct Calibrator {
  const EngineSite& site;
  const ModelStore& models;
  const Sensors& sensors;
  MachineId machine;
  Hardware hardware;

  // Runs `engine check` on a small model of the job's architecture, unless this build has passed it here with
  // the job's precision, attention kernel, cache mode, `compile` and policy. Returns the attempt if it fails.
  std::optional<Attempt> failed_check(const EngineInput& input) const;

  // The device's limits. They are measured only if `may_measure`, which needs the device to be free. If
  // that was disturbed there are none, and they are measured again every ten minutes until it is not.
  std::optional<DeviceLimits> limits(const EngineInput& input, bool may_measure) const;

  // What a quantized model's fingerprint is held against. Throws if the engine cannot tell.
  std::vector<double> exact_fingerprint(const EngineInput& input, const Checkpoint& checkpoint) const;
};

// The file that holds a device's limits. Deleting it has them measured again.
Path limits_file(const Path& cache_folder, const MachineId& machine, const Hardware& hardware);
std::optional<DeviceLimits> known_limits(const Path& file);

}  // namespace nightbench
