#pragma once

#include "coordinator/coordinator.h"

namespace nightbench {

// The sockets and the loop around a Coordinator. While the database's disk is full, it refuses every message
// with that reason and keeps trying. Nothing is lost: agents keep what was not acknowledged.
class Server {
 public:
  Server(const DatabasePath& path, Writer writer, CoordinatorSettings settings);

  // Starts accepting the fleet's connections on `address`. Returns the address that goes into invitations,
  // which is `advertised` if that is given. Both are HOST:PORT.
  std::string listen(const std::string& address, const std::optional<std::string>& advertised);
  // Serves until `stop` is raised or `on_tick`, which is called twice a second, returns false.
  void serve(const Wakeup& stop, const std::function<bool()>& on_tick);

 private:
  void turn(const std::vector<Incoming>& arrived, Seconds now, bool tick);
  void pause(const Error& error, Seconds now);

  DatabasePath path_;
  Writer writer_;  // its lock is held until the socket has gone
  CoordinatorSettings settings_;
  Listener listener_;
  std::optional<Remote> fleet_;
  std::optional<Coordinator> coordinator_;  // empty while the disk is full
  std::optional<message::Refusal> trouble_;
  Seconds next_try_ = 0;
};

}  // namespace nightbench
