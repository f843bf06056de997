#pragma once

#include "engine/apple/mlx_weights.h"
#include "engine/backend.h"

namespace nightbench::apple {

// The model and its weights must outlive the session.
std::unique_ptr<Session> make_session(const Model& model, const MlxWeights& weights,
                                      const Settings& settings);

// Runs `body`, and rethrows an allocation failure of MLX as an Error with Fault::out_of_memory.
template <class Body>
auto within_memory(Body&& body) {
  try {
    return body();
  } catch (const std::runtime_error& error) {
    for (const char* sign : {"malloc]", "OutOfMemory", "Insufficient Memory"}) {
      if (std::string_view(error.what()).find(sign) != std::string_view::npos)
        throw Error(Fault::out_of_memory, error.what());
    }
    throw;
  }
}

}  // namespace nightbench::apple
