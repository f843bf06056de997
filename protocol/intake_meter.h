#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <vector>

namespace nightbench {

// Detects a peer that fills memory with an endless multipart message. ZeroMQ buffers all parts before it
// delivers any, and limits only the size of each part. So this compares the bytes that the kernel has
// received on each TCP connection with the bytes that ZeroMQ has delivered.
class IntakeMeter {
 public:
  void on_opened(int socket) { connections_[socket] = {}; }
  void on_closed(int socket) { connections_.erase(socket); }
  void on_message(int socket, size_t bytes);

  // Reads each connection's byte count from the kernel. Call it before taking the waiting messages.
  void sample();
  // Returns the sockets that had more than `limit` bytes received but not delivered, as of the last sample.
  std::vector<int> holding_more_than(uint64_t limit) const;

 private:
  struct Intake {
    uint64_t received = 0;
    uint64_t delivered = 0;
  };
  std::map<int, Intake> connections_;  // by descriptor
};

}  // namespace nightbench
