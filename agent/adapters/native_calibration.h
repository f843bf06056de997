#pragma once

#include "agent/adapters/adapter.h"

namespace nightbench {

// Checks and measurements that an agent makes once, not per job, before it times the native engine. The
// answers are kept in the cache folder, under a hash of all their inputs.

// Runs `nightbench engine check` on a small model of the job's architecture, unless this build has passed it
// here with the job's precision, attention kernel, cache mode, `compile` and refinement policy
// (docs/engines.md#adaptive-compute). Returns the attempt if the check fails.
std::optional<Attempt> failed_check(const Preparation& with, const EngineInput& input);

// Returns the device's peak memory bandwidth and arithmetic rate, which are measured only if the job has the
// device alone. After a disturbed measurement it returns nothing, and measures again every ten minutes until
// one is undisturbed.
std::optional<DeviceLimits> device_limits(const Preparation& with, const EngineInput& input);

// The fingerprint of the unquantized model, to measure a quantized model's error against. Throws if the
// engine cannot give it. See engine/measure/fingerprint.h.
std::vector<double> reference_fingerprint(const Preparation& with, const EngineInput& input);

// Returns the file that caches a device's limits. Delete the file to have them measured again.
Path limits_file(const Path& cache_folder, const MachineId& machine, const Hardware& hardware);
std::optional<DeviceLimits> known_limits(const Path& file);

}  // namespace nightbench
