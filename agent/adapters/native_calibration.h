#pragma once

#include "agent/adapters/adapter.h"

namespace nightbench {

// What an agent does once, and not in every job, before it times the native engine. The answers are kept in
// the cache folder, under a hash of all that they depend on.

// Runs `engine check` on a small model of the job's architecture, unless this build has passed it here with
// the job's precision, attention kernel, cache mode, `compile` and policy. Returns the attempt if it fails.
std::optional<Attempt> failed_check(const Preparation& with, const EngineInput& input);

// The device's bandwidth and arithmetic limits. They are measured only if the job has the device alone. If
// that measurement was disturbed there are none, and they are measured again every ten minutes until it is
// not.
std::optional<DeviceLimits> device_limits(const Preparation& with, const EngineInput& input);

// The fingerprint of the unquantized model, to measure a quantized one's error against. Throws if the engine
// cannot give it.
std::vector<double> reference_fingerprint(const Preparation& with, const EngineInput& input);

// The file that holds a device's limits. Deleting it has them measured again.
Path limits_file(const Path& cache_folder, const MachineId& machine, const Hardware& hardware);
std::optional<DeviceLimits> known_limits(const Path& file);

}  // namespace nightbench
