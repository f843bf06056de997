#pragma once

#include <cstdint>
#include <map>
#include <vector>

namespace nightbench {

// ZeroMQ holds all parts of a message before it hands any over, and limits only the size of a part. So this
// compares what the kernel has received on each TCP connection with the messages that have come out of it.
class IntakeMeter {
 public:
  void on_opened(int socket) { connections_[socket] = {}; }
  void on_closed(int socket) { connections_.erase(socket); }
  void on_message(int socket, size_t bytes);

  // Asks the kernel. Call it before taking the messages that are waiting.
  void sample();
  // Those that had, at the last sample, sent more than `limit` bytes that have not come out.
  std::vector<int> holding_more_than(uint64_t limit) const;

 private:
  struct Intake {
    uint64_t received = 0;
    uint64_t delivered = 0;
  };
  std::map<int, Intake> connections_;  // by descriptor
};

}  // namespace nightbench
