#pragma once

#include <optional>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/fields.h"
#include "core/parameters.h"

namespace nightbench {

// The environment variable from which `nightbench-load` takes the server's key.
inline constexpr const char* kApiKeyVariable = "NIGHTBENCH_API_KEY";

// What `nightbench-load` has to know beside its job's parameters. Its one argument is a file with this as
// JSON.
struct LoadOrder {
  std::string root;                       // see ServerAddress
  std::string model;                      // as requests name it
  std::optional<std::string> workload{};  // the file, on this machine
  bool shares_machine = false;            // the server runs on this machine
  bool meters_energy = false;             // the server has this machine's device to itself
  Device device = Device::cpu;
  std::vector<std::string> gpus{};  // the UUIDs of its NVIDIA GPUs
  Seconds time_limit = 0;           // for each run of load, beyond the time that its schedule takes
  std::string progress_file{};      // where it keeps a line about how far it has come

  NIGHTBENCH_FIELDS(root, model, workload, shares_machine, meters_energy, device, gpus, time_limit,
                    progress_file)
};

}  // namespace nightbench
