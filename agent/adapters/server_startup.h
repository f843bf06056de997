#pragma once

#include <optional>
#include <string>

#include "agent/adapters/server_command.h"
#include "agent/adapters/server_process.h"
#include "base/error.h"
#include "engine/serving/endpoint.h"

namespace nightbench {

// What is known of a server once it takes requests.
struct ReadyServer {
  std::string root;   // see ServerAddress
  std::string model;  // as requests name it
  std::optional<std::string> version{};
  std::optional<Seconds> startup{};  // from its launch, if the agent started it
  bool is_in_tree = false;           // the agent's own processes serve, and not, say, a container's
};

// Thrown when a server is still not ready at the job's timeout.
struct StartupTimeout : Error {
  explicit StartupTimeout(const std::string& message) : Error(Fault::environment, message) {}
};

// A server with what is known of it, as it is kept from job to job.
struct KeptServer : ServerProcess {
  using ServerProcess::ServerProcess;
  ReadyServer ready;
};

// Starts the job's server on a free port, leaves it in `*site.kept`, and waits until it is ready. Adds the
// CPU time of its helper commands to `attempt`. Throws an Error if it does not get ready, or Stopped.
KeptServer& start_server(const EngineSite& site, const EngineInput& input,
                         const std::optional<std::string>& key, Attempt& attempt);
// The same for the server at the job's `url`, which gets only some seconds.
ReadyServer reach_server(const EngineSite& site, const Params& params, const std::optional<std::string>& key);

}  // namespace nightbench
