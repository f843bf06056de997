#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "base/clock.h"
#include "base/wakeup.h"
#include "protocol/keys.h"

namespace nightbench {

// The far end of one connection.
struct Peer {
  std::string key;    // the CURVE key that it proved; empty on the local socket
  std::string route;  // ZeroMQ's name for the connection

  bool is_local() const { return key.empty(); }
  auto operator<=>(const Peer&) const = default;
};

struct Incoming {
  Peer peer;
  std::string frame;
  int socket = -1;  // the descriptor of the TCP connection that the message came by
};

// The coordinator's ROUTER sockets: a local one that its folder's permissions guard, and perhaps one on TCP,
// which is always encrypted and admits only known keys. For one thread.
class Listener : Immovable {
 public:
  explicit Listener(const Path& local_socket);
  ~Listener();

  // `address` is HOST:PORT, where port 0 is any that is free. Returns the port. `admits` is asked about each
  // client's key, from within receive().
  int listen(const std::string& address, const KeyPair& keys, std::function<bool(const std::string&)> admits);

  // Returns the messages that have arrived. It waits for one until `timeout`, or until `stop` is raised.
  std::vector<Incoming> receive(Seconds timeout, const Wakeup& stop);
  // Never blocks. A message for a peer that is gone or not reading is dropped; the protocol allows for that.
  void send(const Peer& peer, const std::string& frame);

  // Closes the connection that a message has just come by. The peer then has to authenticate again.
  static void cut(const Incoming& incoming);

 private:
  struct Sockets;
  std::unique_ptr<Sockets> sockets_;
};

}  // namespace nightbench
