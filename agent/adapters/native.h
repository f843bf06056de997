#pragma once

#include "agent/adapters/engine_site.h"

namespace nightbench {

// The native engine is a program for each kind of device, so that a machine needs only its own devices'
// libraries.
Path native_program(const Path& folder, Device device);
// Returns the program that a job runs, which is its commit's own build if the job has a `repo`.
Path native_program(const EngineSite& site, const Params& params);

}  // namespace nightbench
