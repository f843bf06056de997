#pragma once

#include "engine/backend.h"
#include "engine/cuda/device_weights.h"

namespace nightbench::cuda {

// All arguments but `settings` must outlive the session.
std::unique_ptr<Session> make_session(const Gpu& gpu, const Model& model, const DeviceWeights& weights,
                                      const Settings& settings);

}  // namespace nightbench::cuda
