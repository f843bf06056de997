#pragma once

#include "engine/backend.h"

namespace nightbench {

// `device` is what the back end reports: metal, or cpu in tests. Throws an `unsupported` error if metal is
// asked for and MLX has no Metal device.
std::unique_ptr<Backend> make_mlx_backend(Device device);

}  // namespace nightbench
